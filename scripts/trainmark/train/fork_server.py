"""A parent that has only imported the framework, and forks the ranks of one run after another.

Between it and each rank stands a keeper, which does what a runner does for a child of its own: it reports how
the rank ended, and leaves no process behind. launch/spawners/fork.py is the other end.
"""

import ctypes
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MOST_DESCRIPTORS = 2


def serve(import_framework: Callable[[], None]) -> list[str]:
    """Fork a rank for each connection that arrives over the standard input.

    This returns only in a rank, and gives it its arguments.
    """
    if _has_startup_hook():
        os._exit(1)
    import_framework()
    import_seconds = time.time() - float(os.environ["TRAINMARK_LAUNCHED_AT"])
    sys.stdout.flush()
    if not _is_safe_to_fork():
        os._exit(1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the keepers
    while connections := _receive_descriptors(sys.stdin.fileno()):
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
            return _run_keeper(Connection(connections[0]), import_seconds)
        os.close(connections[0])
    os._exit(0)


def _has_startup_hook() -> bool:
    """Tell whether the user has a hook, which expects to run in each rank. A distribution's own does not."""
    hooks = [
        sys.modules[name].__file__ or "" for name in ("sitecustomize", "usercustomize") if name in sys.modules
    ]
    return any(Path(hook).parent != Path(os.__file__).parent for hook in hooks)


def _is_safe_to_fork() -> bool:
    """Tell whether a fork would be like a new process. It takes along no thread and no GPU's context."""
    if os.fork() == 0:  # OpenBLAS ends its threads for the first fork, and starts them again when needed
        os._exit(0)
    os.wait()
    files = [str(link.resolve()) for link in Path("/proc/self/fd").iterdir()]
    return len([*Path("/proc/self/task").iterdir()]) == 1 and not any("/dev/nvidia" in f for f in files)


def _run_keeper(runner: Connection, import_seconds: float) -> list[str]:
    """Enter the runner's namespaces, fork the rank and wait for it. This returns only in the rank."""
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        for namespace in _receive_descriptors(runner.fileno()):
            if not _is_own_namespace(namespace) and libc.setns(namespace, 0):
                os._exit(1)
            os.close(namespace)
        greeting = {"keeper": os.getpid(), "parent": os.getppid(), "import_seconds": import_seconds}
        runner.send_bytes(json.dumps(greeting).encode())
        (output,) = _receive_descriptors(runner.fileno())
        orders = json.loads(runner.recv_bytes())
    except (OSError, EOFError, ValueError):  # the run has ended before it began
        os._exit(1)
    if rank := os.fork():
        os.close(output)
        _wait_for_rank(rank, runner)
        os._exit(0)
    runner.close()
    libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    os.setsid()
    os.sched_setaffinity(0, orders["cores"])
    os.environ.update(orders["env"], TRAINMARK_LAUNCHED_AT=f"{time.time() - import_seconds:.3f}")
    printed_by_import = os.pread(sys.stdout.fileno(), os.fstat(sys.stdout.fileno()).st_size, 0)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.write(output, printed_by_import)
    os.close(output)
    return list(orders["arguments"])


def _wait_for_rank(rank: int, runner: Connection) -> None:
    """Report the rank's exit to the runner, and wait until nothing of its process tree is left."""
    threading.Thread(target=_kill_all_once_closed, args=(runner,), daemon=True).start()
    with suppress(ChildProcessError):
        while True:
            child, status, usage = os.wait4(-1, 0)
            if child == rank:
                code, seconds = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
                exit_report = {"code": code, "cpu_seconds": seconds, "peak_bytes": usage.ru_maxrss * 1024}
                with suppress(OSError):
                    runner.send_bytes(json.dumps(exit_report).encode())


def _kill_all_once_closed(runner: Connection) -> None:
    with suppress(OSError, EOFError):
        runner.recv_bytes()
    while True:  # the children of the killed become ours
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(stat.parent.name), signal.SIGKILL)
        time.sleep(0.01)


def _is_own_namespace(namespace: int) -> bool:
    return any(os.path.samestat(os.fstat(namespace), own.stat()) for own in Path("/proc/self/ns").iterdir())


def _receive_descriptors(connection: int) -> list[int]:
    with socket.socket(fileno=os.dup(connection)) as end:
        return socket.recv_fds(end, 1, _MOST_DESCRIPTORS)[1]
