"""A worker inside an actor of Horovod's RayExecutor."""

import io
import os
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from trainmark.train.entry import run_worker
from trainmark.train.errors import InputError


def work_as_actor(task: dict[str, Any], ranks: list[dict[str, Any]], folder: str, lines: Any) -> bool:
    """Run a worker, and return whether it succeeded. Its output goes through the queue `lines`."""
    rank = int(os.environ["HOROVOD_RANK"])
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):  # the executor shows each actor its whole node
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[int(os.environ["HOROVOD_LOCAL_RANK"])]
    os.environ.update(ranks[rank]["env"])
    for thread in Path("/proc/self/task").glob("*") if ranks[rank]["cores"] else ():
        os.sched_setaffinity(int(thread.name), ranks[rank]["cores"])
    if Path(folder).is_dir():
        os.chdir(folder)
    with redirect_stdout(_LineRelay(lines, f"[rank{rank}]: ")):
        try:
            run_worker(**task)
        except Exception as error:  # noqa: BLE001 (it belongs in the log, under this rank)
            print(f"InputError: {error}" if isinstance(error, InputError) else traceback.format_exc())
            return False
    return True


class _LineRelay(io.StringIO):
    """A text stream that puts each whole line into a queue."""

    def __init__(self, lines: Any, prefix: str) -> None:
        super().__init__()
        self._lines, self._prefix, self._unfinished = lines, prefix, ""

    def write(self, text: str) -> int:
        *whole, self._unfinished = (self._unfinished + text).split("\n")
        for line in whole:
            self._lines.put(f"{self._prefix}{line}\n")
        return len(text)
