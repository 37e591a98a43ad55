"""Runs Python scripts in forks of one process that has made the slow imports already.

Each call gets a fork of its own, so no cache, variable or working directory outlives it.
"""

import atexit
import gc
import io
import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from fork_client import FORKS, REPORT, circumstances, run_in_a_fork
from trainmark.launch.warm_runner import WARM_RUNNER
from trainmark.launch.warm_runner.server import warm_runner

LONGEST_SECONDS = 1500
_LIBRARIES = [
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
    "platformdirs",
    "scipy.special",
    "snakemake.cli",
    "snakemake.profiles",
    "snakemake.report",
    "snakemake.report.html_reporter",
    "smart_open",
]
_PACKAGES = ["analysis", "cli", "extract", "plan", "report", "workflow"]
_FIRST_ENV = dict(os.environ)


def run(script, *arguments, cwd, env, stderr=subprocess.STDOUT):
    """Run a Python script as `subprocess.run` would, and capture its output as text."""
    command = [str(word) for word in (script, *arguments)]
    with ExitStack() as files:
        nothing = files.enter_context(Path(os.devnull).open())
        output, errors = (files.enter_context(tempfile.TemporaryFile("a+")) for _ in range(2))
        streams = [
            each.fileno() for each in (nothing, output, output if stderr == subprocess.STDOUT else errors)
        ]
        status = run_in_a_fork(command, str(cwd), shortcuts() | env, streams)
        if status is None:
            named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
            status = subprocess.call(
                [sys.executable, *command], cwd=cwd, env=env, timeout=LONGEST_SECONDS, **named
            )
        for each in (output, errors):
            each.seek(0)
        return subprocess.CompletedProcess(command, status, output.read(), errors.read())


@cache
def shortcuts():
    """The variables that lead a workflow to the fork server, and to a warm runner that all tests share."""
    folder = tempfile.TemporaryDirectory(prefix="forks-", dir="/tmp")  # a socket needs a short path
    atexit.register(folder.cleanup)
    command = [sys.executable, __file__, address := f"{folder.name}/socket"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, cwd="/", env=_FIRST_ENV, text=True, **pipes)
    atexit.register(server.communicate)
    return {FORKS: address, WARM_RUNNER: server.stdout.readline().strip()}


def _import_ahead():
    gc.disable()
    root = Path(find_spec("trainmark").origin).parent
    paths = [path for package in _PACKAGES for path in sorted((root / package).rglob("*.py"))]
    ours = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    ours = [name.removesuffix(".__init__") for name in ours if not name.endswith(("__main__", REPORT))]
    for name in _LIBRARIES + ours:
        import_module(name)
    _build_ahead()
    gc.freeze()
    gc.enable()


def _build_ahead():
    """What the libraries build on first use, and which depends on no folder or variable."""
    from matplotlib.figure import Figure
    from snakemake.cli import get_argument_parser

    from trainmark.config.json_schema import config_schema
    from trainmark.report.page import _templates
    from trainmark.store.records import _run_adapter

    config_schema()
    _run_adapter()
    for name in _templates().list_templates(["html"]):
        _templates().get_template(name)
    get_argument_parser()  # finds Snakemake's plugins
    (figure := Figure()).add_subplot(title="Fonts")
    for kind in ("png", "svg"):
        figure.savefig(io.BytesIO(), format=kind)


def _serve(address):
    """Fork for each connection, until the standard input closes. No fork returns."""
    with warm_runner(), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        _import_ahead()
        print(os.environ[WARM_RUNNER], flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as connection:
                if not os.fork():
                    try:
                        listener.close()
                        _answer(connection)
                    finally:
                        os._exit(1)


def _answer(connection):
    """Send the exit status of a further fork, which is killed if the client goes away."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as request:
        theirs, session, *call = marshal.load(request)
    if theirs != circumstances(_FIRST_ENV) or session not in (None, os.getsid(0)):
        return
    if not (child := os.fork()):
        connection.close()
        _become(*call, streams)
    if connection in select.select([connection, os.pidfd_open(child)], [], [])[0]:
        os.kill(child, signal.SIGKILL)
    connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _become(command, cwd, env, streams):
    signal.alarm(LONGEST_SECONDS)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    status = _status_of(command)
    # Python's own exit, but for taking all modules apart, which would copy their pages.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _status_of(command):
    try:
        if command[0] == "-m":
            sys.argv = command[1:]
            runpy.run_module(command[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = command
            runpy.run_path(command[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:  # noqa: BLE001 (as the interpreter would)
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


if __name__ == "__main__":
    del sys.path[0]
    _serve(sys.argv[1])
    os._exit(0)
