"""Runs Python scripts in forks of one process that has made the slow imports already.

Each call gets a fork of its own, so no cache, variable or working directory outlives it.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

LONGEST_SECONDS = 1500
_LIBRARIES = [
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
    "scipy.special",
    "snakemake.cli",
    "snakemake.profiles",
    "snakemake.report",
    "snakemake.report.html_reporter",
    "smart_open",
]
_PACKAGES = ["analysis", "cli", "extract", "plan", "report", "workflow"]
# Only a new process heeds the variables whose names begin so.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "HOME", "TZ", "MPL")
_FIRST_ENV = dict(os.environ)


def run(script, *arguments, cwd, env, stderr=subprocess.STDOUT):
    """Run a Python script as `subprocess.run` would, and capture its output as text."""
    command = [str(word) for word in (script, *arguments)]
    if any(name.startswith(_READ_AT_START) for name, _ in env.items() ^ _FIRST_ENV.items()):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        return subprocess.run(
            [sys.executable, *command], cwd=cwd, env=env, text=True, timeout=LONGEST_SECONDS, **streams
        )
    with tempfile.NamedTemporaryFile("r") as output, tempfile.NamedTemporaryFile("r") as errors:
        streams = [os.devnull, output.name, output.name if stderr == subprocess.STDOUT else errors.name]
        request = {"command": command, "cwd": str(cwd), "env": dict(env), "streams": streams}
        print(json.dumps(request), file=_server().stdin, flush=True)
        status = int(_server().stdout.readline())
        return subprocess.CompletedProcess(command, status, output.read(), errors.read())


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__], cwd="/", env=_FIRST_ENV, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _import_ahead():
    gc.disable()
    root = Path(find_spec("trainmark").origin).parent
    paths = [path for package in _PACKAGES for path in sorted((root / package).rglob("*.py"))]
    ours = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    for name in _LIBRARIES + [name.removesuffix(".__init__") for name in ours if "__main__" not in name]:
        import_module(name)
    import_module("trainmark.config.json_schema").config_schema()  # pydantic builds its models on first use
    gc.freeze()
    gc.enable()


def _serve():
    """Answer each request with the exit status of a fork. Only that fork returns, with its request."""
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def _become(command, cwd, env, streams):
    signal.alarm(LONGEST_SECONDS)
    for number, path in enumerate(streams):
        with Path(path).open("a" if number else "r") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    _import_ahead()
    _become(**_serve())
