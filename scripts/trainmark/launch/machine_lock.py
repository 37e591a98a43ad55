"""Locks that keep two timed runs off one machine, and two runners off one run."""

import errno
import fcntl
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from trainmark.messages.errors import UserError
from trainmark.system.processes.process_tree import StopRequest
from trainmark.system.terminal import to_log_and_terminal, to_stderr

# Names the lock file; empty for none.
VARIABLE = "TRAINMARK_MACHINE_LOCK"
_DEFAULT = "/tmp/trainmark-timing.lock"  # not under TMPDIR, which differs between users
_POLL_SECONDS = 0.1


@contextmanager
def machine_lock(stop: StopRequest, is_shared: bool = False, waits: bool = True) -> Iterator[bool]:
    """Wait for the machine's lock, or until the job is told to stop. Raises UserError if there is none.

    Yields whether it is held. A shared lock keeps out only those who want the machine to themselves.
    """
    path, mode, is_held = (
        os.environ.get(VARIABLE, _DEFAULT),
        fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX,
        True,
    )
    os.environ[VARIABLE] = ""  # a benchmark that runs trainmark itself has the lock already
    with ExitStack() as held:
        try:
            if path:
                held.callback(os.close, lock := _open(path))
                is_held = _try_lock(lock, mode) or (waits and _wait_for(lock, mode, stop))
        except OSError as error:
            raise _cannot_be_taken(path, error) from None
        yield is_held


@contextmanager
def lock_for_a_runner(while_waiting: Callable[[], AbstractContextManager[None]]) -> Iterator[list[int]]:
    """Take the lock on behalf of a runner, which must be started with `VARIABLE` empty.

    Yields the descriptors for it to inherit, so that the lock lasts even if this process is killed.
    """
    if not (path := os.environ.get(VARIABLE, _DEFAULT)):
        yield []
        return
    with ExitStack() as held:
        try:
            held.callback(os.close, lock := _open(path))
            if not _try_lock(lock, fcntl.LOCK_EX):
                with while_waiting():
                    to_stderr(_waiting_for(lock))
                    fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            raise _cannot_be_taken(path, error) from None
        held.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # whoever else still has the descriptor
        yield [lock]


def _cannot_be_taken(path: str, error: OSError) -> UserError:
    return UserError(
        f"the machine lock {path} cannot be taken ({error.strerror}), so another workflow could time "
        f"a run at the same moment. Name another file: export {VARIABLE}=$HOME/trainmark.lock"
    )


def lock_identity() -> str:
    """Return a text that is equal wherever the lock is the same one, or "" if there is none."""
    if not (path := os.environ.get(VARIABLE, _DEFAULT)):
        return ""
    with suppress(OSError):  # whoever takes the lock will say why that fails
        file = os.fstat(lock := _open(path))
        os.close(lock)
        path = f"{file.st_dev}:{file.st_ino}"
    return f"{boot_id()}:{path}"


def boot_id() -> str:
    """Return a text that is equal for all processes under one running kernel."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return socket.gethostname()


def _open(path: str) -> int:
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o444))
        os.chmod(path, 0o444)  # noqa: PTH101 (reading is enough to lock it)
    except OSError as error:
        if error.errno == errno.EROFS:  # as in some containers; a folder can be locked too
            return os.open(Path(path).parent, os.O_RDONLY)
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def _wait_for(lock: int, mode: int, stop: StopRequest) -> bool:
    to_log_and_terminal(_waiting_for(lock))
    while not (stop.signal_name or _try_lock(lock, mode)):
        time.sleep(_POLL_SECONDS)
    return not stop.signal_name


def _waiting_for(lock: int) -> str:
    return f"Another workflow is timing a run on this machine; waiting for {_holder(lock)}"


def _holder(lock: int) -> str:
    """Describe who holds the lock, as far as the kernel tells. Nobody may write that into the file."""
    holder = "a process that cannot be seen from here"
    with suppress(OSError, psutil.Error):
        held = rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) +\w+:\w+:{os.fstat(lock).st_ino} "
        if found := re.search(held, Path("/proc/locks").read_text(), re.MULTILINE):
            process = psutil.Process(int(found[1]))
            holder = f"process {process.pid} of {process.username()}"
            holder += f", in {process.cwd()}"
    return holder


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    with ExitStack() as held:
        file = held.enter_context(path.open("a"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:  # some cluster file systems have no flock
            import filelock  # slow to import

            held.enter_context(filelock.SoftFileLock(path.with_suffix(".soft")))
        yield


def _try_lock(lock: int, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
