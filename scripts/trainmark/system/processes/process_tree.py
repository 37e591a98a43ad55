"""Keeps hold of a process tree, so that none of it outlives its job."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 3.0
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_ADOPTED_ROOTS: list[psutil.Process] = []


@dataclass
class StopRequest:
    """Tells a job that a signal has asked it to end."""

    signal_name: str = ""
    # For a job that waits where no signal would wake it.
    on_signal: Callable[[], None] = lambda: None


def run_guarded(job: Callable[[StopRequest], int]) -> int:
    """Run `job` in a child, in a session of its own, and return its exit status.

    Each of the two processes adopts orphans and notices the other's death. So the tree is ended even when
    one of them, their process group or Snakemake gets SIGKILL, and even if a program has daemonised.
    """
    stop = StopRequest()
    child = 0

    def on_signal(number: int, _frame: object) -> None:
        stop.signal_name = signal.Signals(number).name
        with contextlib.suppress(OSError):
            stop.on_signal()
        if child:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, number)

    signals = {signal.SIGINT, signal.SIGTERM, signal.SIGQUIT}
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        signals.add(signal.SIGHUP)
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    for number in signals:
        signal.signal(number, on_signal)
    _adopt_orphans()
    die_with(os.getppid(), signal.SIGTERM)
    guard = os.getpid()
    child = os.fork()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
    if child == 0:
        os._exit(_run_child(job, stop, guard))
    _, status = os.waitpid(child, 0)
    child = 0
    end_descendants()
    return 1 if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def die_with(parent: int, number: signal.Signals) -> None:
    """Ask the kernel for a signal when the parent dies."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)
    if os.getppid() != parent:
        os.kill(os.getpid(), number)


def adopt_children_of(pid: int) -> None:
    """Count all processes below that one as our descendants from now on."""
    _ADOPTED_ROOTS.append(psutil.Process(pid))


def descendants() -> list[psutil.Process]:
    found = []
    for root in [psutil.Process(), *_ADOPTED_ROOTS] if _has_children() else _ADOPTED_ROOTS:
        with contextlib.suppress(psutil.Error):
            found += root.children(recursive=True)
    return found


@contextlib.contextmanager
def stopped(known: Iterable[psutil.Process] = ()) -> Iterator[set[psutil.Process]]:
    """Suspend all descendants for the length of the block. The known ones need not wait for the search."""
    held: set[psutil.Process] = set()
    try:
        # One may fork before the signal reaches it.
        while running := set(known) - held or set(descendants()) - held:
            held |= running
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
        yield held
    finally:
        for process in held:
            with contextlib.suppress(psutil.Error):
                process.resume()


def kill_descendants() -> None:
    """Kill all descendants at once, so that none runs a handler, or acts on the death of another."""
    with stopped() as processes:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()


def end_descendants(meanwhile: Callable[[], object] = lambda: time.sleep(0.01)) -> None:
    """Send all descendants SIGTERM, and after a moment to clean up SIGKILL, until none is left."""
    started = time.monotonic()
    asked: set[psutil.Process] = set()
    while alive := descendants():
        waited = time.monotonic() - started
        if waited > 10 * _GRACE_SECONDS:
            print(f"trainmark: cannot end the processes {[p.pid for p in alive]}", file=sys.stderr)
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if waited > _GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
                    process.resume()  # one that is stopped would not hear it
        asked.update(alive)
        meanwhile()
        reap()


def reap() -> dict[int, int]:
    """Return the exit codes of the children that have ended, adopted ones too; negative for a signal."""
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def _has_children() -> bool:
    """Ask the kernel, since psutil reads the entry of every process of the machine to find them."""
    try:
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _adopt_orphans() -> None:
    if _LIBC:
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _run_child(job: Callable[[StopRequest], int], stop: StopRequest, guard: int) -> int:
    os.setsid()
    _adopt_orphans()
    die_with(guard, signal.SIGTERM)
    try:
        return job(stop)
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else 1
    except Exception:  # noqa: BLE001 (a forked child must not return into its parent's code)
        sys.excepthook(*sys.exc_info())
        return 1
    finally:
        end_descendants()
