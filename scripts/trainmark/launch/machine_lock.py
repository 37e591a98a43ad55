"""Locks that keep two timed runs off one machine, and two runners off one run."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trainmark.system.process_tree import StopRequest
from trainmark.system.terminal import to_log_and_terminal

# Names the lock file; empty for none.
VARIABLE = "TRAINMARK_MACHINE_LOCK"
_DEFAULT = "/tmp/trainmark-timing.lock"  # not under TMPDIR, which differs between users
_POLL_SECONDS = 0.1


@contextmanager
def machine_lock(stop: StopRequest) -> Iterator[list[str]]:
    """Gives a warning if there is no lock to be had. The wait also ends when the job is told to stop."""
    path, warnings = os.environ.get(VARIABLE, _DEFAULT), []
    os.environ[VARIABLE] = ""  # a benchmark that runs trainmark itself has the lock already
    with ExitStack() as held:
        try:
            if path:
                held.callback(os.close, lock := _open(path))
                _wait_for(lock, stop)
        except OSError as error:
            warnings.append(
                f"The machine lock {path} could not be taken ({error.strerror}), so another workflow "
                f"may have run at the same time. Name another file: export {VARIABLE}=$HOME/trainmark.lock"
            )
            to_log_and_terminal(f"trainmark: {warnings[0]}")
        yield warnings


def _open(path: str) -> int:
    with suppress(OSError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o444))
        os.chmod(path, 0o444)  # noqa: PTH101 (reading is enough to lock it)
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def _wait_for(lock: int, stop: StopRequest) -> None:
    if not _take(lock):
        to_log_and_terminal("Another workflow is timing a run on this machine; waiting for it")
        while not (stop.signal_name or _take(lock)):
            time.sleep(_POLL_SECONDS)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    with ExitStack() as held:
        file = held.enter_context(path.open("a"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:  # some cluster file systems have no flock
            import filelock  # slow to import

            held.enter_context(filelock.SoftFileLock(path.with_suffix(".soft")))
        yield


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
