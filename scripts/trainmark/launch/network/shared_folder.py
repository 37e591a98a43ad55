"""The folder through which the tasks of a run tell each other their addresses, and report to the runner.

It may be on NFS, where a client remembers for up to a minute what a folder held, and where a name led.
"""

import json
import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from trainmark.system.file_contents import write_atomically
from trainmark.system.processes.process_tree import StopRequest

_SHORTEST_POLL, _LONGEST_POLL = 0.01, 0.5


def refresh(folder: Path) -> None:
    """Have NFS look anew at each folder on the way to this one, which it does for a folder that is opened."""
    for each in (*reversed(folder.parents), folder):
        with suppress(OSError):
            os.close(os.open(each, os.O_RDONLY | os.O_DIRECTORY))


def files_in(folder: Path, kind: str, insist: bool = True) -> list[Path]:
    """List the files of one kind, in the order of the tasks. `insist` overcomes even the option nocto."""
    if insist:
        with suppress(OSError):
            os.utime(folder)  # the server's answer to a change has the folder's present state
    return sorted(folder.glob(f"{kind}-*"))


def write(folder: Path, kind: str, task: int, value: Any) -> None:
    write_atomically(folder / f"{kind}-{task:06}", json.dumps(value), private=True)


def read(files: list[Path]) -> list[Any]:
    return [json.loads(path.read_text()) for path in files]


class Exchange:
    """An all-gather: takes this task's value, and returns that of each node's first task."""

    def __init__(self, folder: Path, task: int, tasks: int, nodes: int, stop: StopRequest) -> None:
        self._folder, self._task, self._tasks, self._stop = folder, task, tasks, stop
        self._per_node, self._rounds = tasks // nodes, count()

    def __call__(self, own: Any) -> list[Any]:
        if self._tasks == 1:
            return [own]
        kind, started, pause = f"value{next(self._rounds)}", time.monotonic(), _SHORTEST_POLL
        write(self._folder, kind, self._task, own)
        while len(files := files_in(self._folder, kind, insist=pause == _LONGEST_POLL)) < self._tasks:
            if self._stop.signal_name:
                raise SystemExit(1)
            # Hundreds of tasks that wait for a slow one must not flood the file server.
            time.sleep(pause := min(_SHORTEST_POLL + (time.monotonic() - started) / 10, _LONGEST_POLL))
        return read(files[:: self._per_node])
