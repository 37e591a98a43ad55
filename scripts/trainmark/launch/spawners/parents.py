"""Keeps the warm parents between runs, and hands each runner on to the one that it asks for.

They cannot be a runner's children, since a runner ends all that it has started.
"""

import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import AbstractContextManager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from trainmark.launch.service import running_service, service_listener
from trainmark.launch.spawners import PARENTS
from trainmark.system.file_contents import digest
from trainmark.system.processes.process_tree import StopRequest, run_guarded

# Each holds a few hundred MiB.
_MOST_PARENTS = 3


def warm_parents() -> AbstractContextManager[None]:
    """Let the ranks of the runs that this process starts meanwhile be forked. The parents end with it."""
    return running_service(__name__, PARENTS)


class _Parent:
    def __init__(self, wanted: dict[str, Any], cores: list[int]) -> None:
        self.control, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as output:
            self.process = subprocess.Popen(
                wanted["arguments"],
                env=wanted["env"] | {"TRAINMARK_LAUNCHED_AT": f"{time.time():.3f}"},
                cwd=wanted["cwd"],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                preexec_fn=partial(os.sched_setaffinity, 0, cores),
            )


def _serve(stop: StopRequest) -> int:
    parents: dict[str, _Parent] = {}
    with service_listener() as listener:
        stop.on_signal = partial(listener.shutdown, socket.SHUT_RD)
        while not stop.signal_name:
            # A runner that gets no answer starts its ranks itself.
            with suppress(OSError, EOFError), Connection(listener.accept()[0].detach()) as runner:
                parent = _parent_for(parents, *json.loads(runner.recv_bytes()))
                socket.send_fds(parent.control, [b"."], [runner.fileno()])
    return 0


def _parent_for(parents: dict[str, _Parent], wanted: dict[str, Any], cores: list[int]) -> _Parent:
    """Find or start a parent. One that was killed is started again, and one that refused to fork is not."""
    key = digest([wanted, len(cores)])  # libraries size their thread pools by the cores that they see
    parent = parents.pop(key, None)
    if parent is None or (parent.process.poll() or 0) < 0:
        parent = _Parent(wanted, cores)
    parents[key] = parent
    if len(parents) > _MOST_PARENTS:
        parents.pop(next(iter(parents))).control.close()
    return parent


if __name__ == "__main__":
    os._exit(run_guarded(_serve))
