"""Imports the runner once, and forks it for each job that client.py hands over."""

import fcntl
import marshal
import os
import platform
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from trainmark.launch.service import running_service, service_listener
from trainmark.launch.warm_runner import WARM_RUNNER, process_context
from trainmark.system.processes.garbage_collector import without_garbage_collection
from trainmark.system.processes.process_tree import die_with, reap

# What most runs would otherwise import on their way.
_PRELOADED = (
    "trainmark.launch.job",
    "trainmark.launch.pairing.job",
    "trainmark.launch.launchers.commands.plain",
    "importlib.metadata",
    "platformdirs",
)


@contextmanager
def warm_runner() -> Iterator[None]:
    """Let the jobs that this process starts meanwhile be forked. That needs Linux."""
    if sys.platform != "linux":
        yield
        return
    with running_service(__name__, WARM_RUNNER):
        yield


def _serve() -> None:
    with service_listener() as listener:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # each runner hears of Ctrl-C from its client
        die_with(os.getppid(), signal.SIGTERM)
        with without_garbage_collection():
            for module in _PRELOADED:
                import_module(module)
        platform.platform()  # starts a program, and remembers the answer for the runners
        signal.signal(signal.SIGCHLD, lambda *_: reap())
        while True:
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    try:
                        _become_runner(connection)
                    except (ConnectionError, EOFError):
                        pass  # the client has gone
                    except Exception:  # noqa: BLE001 (a forked child must not return into its parent's code)
                        sys.excepthook(*sys.exc_info())
                    finally:
                        os._exit(0)


def _become_runner(connection: socket.socket) -> None:
    from trainmark.launch.job import run_job

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    *streams, lifeline = socket.recv_fds(connection, 1, 4)[1]
    with connection.makefile("rb") as request:
        context, arguments, folder, env = marshal.load(request)
    if context != process_context():
        return
    for descriptor, stream in enumerate(streams):
        os.dup2(stream, descriptor)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    _terminate_when_closed(lifeline)
    connection.sendall(b"%d\n" % os.getpid())
    connection.sendall(b"%d\n" % run_job(*arguments))


def _terminate_when_closed(pipe: int) -> None:
    """Ask the kernel for a SIGTERM when the other end of a pipe closes."""
    os.set_inheritable(pipe, False)
    fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGTERM)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    _serve()
