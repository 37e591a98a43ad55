"""Ways to wait that Ctrl-C can end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from trainmark.messages.errors import UserError
from trainmark.system.processes.process_tree import StopRequest
from trainmark.system.terminal import to_log_and_terminal


def check_stop(stop: StopRequest, what: str) -> None:
    if stop.signal_name:
        raise UserError(f"{what} was interrupted. The next run starts it again.")


def pause(stop: StopRequest, what: str) -> None:
    time.sleep(0.1)
    check_stop(stop, what)


@contextmanager
def locked(path: Path, stop: StopRequest, holder: str) -> Iterator[None]:
    lock = filelock.FileLock(path, timeout=0)
    waiting = False
    while not lock.is_locked:
        try:
            lock.acquire()
        except filelock.Timeout:
            if not waiting:
                to_log_and_terminal(f"{holder}; waiting for that one")
            waiting = True
            pause(stop, "the wait")
    try:
        yield
    finally:
        lock.release()
