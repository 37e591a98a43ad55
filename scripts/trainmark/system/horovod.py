"""Which Horovod a run gets: one that already imports, or else ours from the user's cache."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainmark.schema.files import digest, write_atomically
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.system.folders import user_cache
from trainmark.system.interpreter import OURS, Interpreter

VERSION = "0.28.1"
# Raise this when a change to the build makes cached ones unfit.
_RECIPE = 1
_COMPILERS = ["c++", "g++", "clang++"]
_TOOLKIT = ("bin/nvcc", "include/cuda_runtime.h")
_PROBE = (
    "import json, horovod, horovod.tensorflow as hvd; "
    "built = [t for t in ('gloo', 'mpi', 'nccl') if getattr(hvd, t + '_built')()]; "
    "print(json.dumps([horovod.__version__, built]))"
)


@dataclass(frozen=True)
class Horovod:
    version: str
    transports: tuple[str, ...]
    interpreter: Interpreter
    # Where our build lies, or will lie. None for a Horovod that imports without help.
    folder: Path | None = None

    @property
    def needs_build(self) -> bool:
        return self.folder is not None and not (self.folder / "horovod").is_dir()

    @property
    def nccl_wheel(self) -> Path | None:
        nvidia = self.interpreter.package_folder("nvidia")
        is_wanted = self.folder and "nccl" in self.transports and "HOROVOD_NCCL_HOME" not in os.environ
        return nvidia / "nccl" if is_wanted and nvidia and (nvidia / "nccl").is_dir() else None

    def search_paths(self, env: Mapping[str, str]) -> dict[str, str]:
        """For a process that would otherwise have `env`."""
        ours = {"PYTHONPATH": self.folder, "LD_LIBRARY_PATH": self.nccl_wheel and self.nccl_wheel / "lib"}
        return {
            name: os.pathsep.join(filter(None, [str(path), env.get(name)]))
            for name, path in ours.items()
            if path
        }

    @property
    def obstacle(self) -> str:
        """Why it cannot be built here, with the remedy; empty if it can, or need not be."""
        if not self.needs_build:
            return ""
        if self.interpreter.prefix and self.interpreter.python:
            return f"this environment has no Horovod with {self.transports[-1]}. Install one in it"
        if "nccl" in self.transports and not cuda_toolkit(self.interpreter):
            return (
                "NCCL needs nvcc, and TensorFlow's CUDA build. Put the CUDA toolkit on PATH or name it in "
                "CUDA_HOME, or use transport: gloo"
            )
        if "mpi" in self.transports and not shutil.which("mpicxx"):
            return "transport mpi needs mpicxx. Install MPI (Debian, Ubuntu: apt install libopenmpi-dev)"
        if not compiler():
            missing = f"no C++ compiler was found (tried {os.environ.get('CXX') or ', '.join(_COMPILERS)})"
        elif not shutil.which("make"):
            missing = "make was not found"
        else:
            return ""
        return (
            f"Horovod has to be built, and {missing}. Install a C++17 compiler and make "
            "(Debian, Ubuntu: apt install g++ make), or use strategy: single"
        )


def planned_transport(settings: Settings) -> str:
    if chosen := settings.strategy_args.transport:
        return str(chosen)
    interpreter = Interpreter.of(settings)
    if installed := _installed(interpreter):
        fitting = [t for t in ("nccl", "gloo", "mpi") if t in installed.transports]
        return next(t for t in fitting if t != "nccl" or settings.on_gpu)
    if not settings.on_gpu:
        return "gloo"
    # A build that is there stays in use when a later shell lacks the toolkit.
    return "nccl" if cuda_toolkit(interpreter) or not _ours(interpreter, "nccl").needs_build else "gloo"


def for_run(spec: Spec) -> Horovod:
    return find(Interpreter.of(spec.settings), spec.transport, spec.settings.device)


def find(interpreter: Interpreter = OURS, transport: str = "gloo", device: str = "cpu") -> Horovod:
    installed = _installed(interpreter)
    # A Horovod that has NCCL uses it for all that lies on a GPU.
    overruled = installed and device == "gpu" and transport != "nccl" and "nccl" in installed.transports
    if installed and transport in installed.transports and not overruled:
        return installed
    exact, with_mpi = _ours(interpreter, transport), _ours(interpreter, "mpi")
    can_borrow = transport == "gloo" and exact.needs_build and not with_mpi.needs_build
    return with_mpi if can_borrow else exact


def compiler() -> str | None:
    return next(
        filter(None, map(shutil.which, shlex.split(os.environ.get("CXX", ""))[:1] or _COMPILERS)), None
    )


def cuda_toolkit(interpreter: Interpreter) -> Path | None:
    """The folder with bin/nvcc, if the interpreter's TensorFlow could use what it compiles."""
    named = [Path(os.environ[name]) for name in ("HOROVOD_CUDA_HOME", "CUDA_HOME") if name in os.environ]
    on_path = [Path(nvcc).resolve().parents[1] for nvcc in [shutil.which("nvcc")] if nvcc]
    found = [
        home
        for home in [*named, *on_path, Path("/usr/local/cuda")]
        if all((home / part).exists() for part in _TOOLKIT)
    ]
    return found[0] if found and not interpreter.tensorflow_is_cpu_build else None


def _ours(interpreter: Interpreter, transport: str) -> Horovod:
    name, version = interpreter.distribution("tensorflow") or ("none", "0")
    transports = tuple(dict.fromkeys(["gloo", transport]))
    parts = [VERSION, str(_RECIPE), name, version, interpreter.platform, *transports[1:]]
    return Horovod(VERSION, transports, interpreter, user_cache() / "horovod" / "-".join(parts))


@cache
def _installed(interpreter: Interpreter) -> Horovod | None:
    folder = interpreter.package_folder("horovod")
    if folder is None:
        return None
    # The probe imports TensorFlow, which takes seconds, so its answer is kept until either package changes.
    files = sorted(folder.glob("tensorflow/mpi_lib*"))
    key = digest([[(str(f), f.stat().st_ctime_ns) for f in files], interpreter.distribution("tensorflow")])
    remembered = user_cache() / "horovod" / f"transports-{key[:16]}.json"
    if files and remembered.exists():
        answer = remembered.read_text()
    else:
        command = interpreter.wrapped([interpreter.executable, "-c", _PROBE])
        probe = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if probe.returncode != 0:
            return None
        answer = probe.stdout.splitlines()[-1]
        with contextlib.suppress(OSError):
            write_atomically(remembered, answer)
    version, transports = json.loads(answer)
    return Horovod(version, tuple(transports), interpreter)
