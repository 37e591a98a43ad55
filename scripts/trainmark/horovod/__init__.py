"""Which Horovod a run gets: one that already imports, or else ours from the user's cache."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from trainmark.messages.launch import MachineMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.system import cuda
from trainmark.system.file_contents import digest, write_atomically
from trainmark.system.folders import user_cache
from trainmark.system.interpreter import Interpreter

VERSION = "0.28.1"
# Raise RECIPE when a change to the build alters what runs measure: they are all measured again. For any
# other change raise BUILD, which only keeps the builds in the cache from being used.
RECIPE, BUILD = 3, 2
_OUR_SUFFIX = "+trainmark"
OUR_VERSION = f"{VERSION}{_OUR_SUFFIX}.{RECIPE}"
_DEFAULT_SETTINGS = Settings(device="cpu")
_COMPILERS = ["c++", "g++", "clang++"]
_SETUP_SECONDS = 120
_PRINT_VARIABLES = "import json, os; print(); print(json.dumps(dict(os.environ)))"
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
    # A cell's lines, which may load the toolkit or MPI that the build needs.
    setup: tuple[str, ...] = field(default=(), compare=False)

    @property
    def env(self) -> Mapping[str, str]:
        """The variables to build it with. Gloo needs nothing that a setup line would load."""
        wants_setup = self.setup and self.transports != ("gloo",)
        return (_variables_after(self.setup) if wants_setup else {}) or os.environ

    @property
    def toolkit(self) -> cuda.Toolkit | None:
        return cuda.fitting_toolkit(self.interpreter, self.env)

    @property
    def needs_build(self) -> bool:
        return self.folder is not None and not (self.folder / "horovod").is_dir()

    @property
    def nccl_wheel(self) -> Path | None:
        nvidia = self.interpreter.package_folder("nvidia")
        is_wanted = self.folder and "nccl" in self.transports and "HOROVOD_NCCL_HOME" not in os.environ
        return nvidia / "nccl" if is_wanted and nvidia and (nvidia / "nccl").is_dir() else None

    def search_paths(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that lead to this Horovod, for a process that would otherwise have `env`."""
        ours = {"PYTHONPATH": self.folder, "LD_LIBRARY_PATH": self.nccl_wheel and self.nccl_wheel / "lib"}
        return {
            name: os.pathsep.join(filter(None, [str(path), env.get(name)]))
            for name, path in ours.items()
            if path
        }

    @property
    def obstacle(self) -> Diagnostic | None:
        """Why it cannot be built here, or None if it can or need not be."""
        if not self.needs_build:
            return None
        if self.interpreter.may_have_other_files and self.interpreter.python:
            return MachineMessage.NO_HOROVOD_IN_ENVIRONMENT(transport=self.transports[-1])
        if "nccl" in self.transports and not self.toolkit:
            return cuda.why_no_toolkit(self.interpreter, self.env)
        if "mpi" in self.transports and not shutil.which("mpicxx", path=self.env.get("PATH")):
            return MachineMessage.NO_MPI_COMPILER()
        if not compiler(self.env):
            return MachineMessage.NO_COMPILER(tried=[self.env["CXX"]] if self.env.get("CXX") else _COMPILERS)
        return None if shutil.which("make", path=self.env.get("PATH")) else MachineMessage.NO_MAKE()


def planned_transport(settings: Settings) -> str:
    if chosen := settings.strategy_args.transport:
        return str(chosen)
    if installed := _usable_as_installed(settings):
        fitting = [t for t in ("nccl", "gloo", "mpi") if t in installed.transports]
        return next(t for t in fitting if t != "nccl" or settings.on_gpu)
    if not settings.on_gpu:
        return "gloo"
    with_nccl = _our_build(settings, "nccl")
    return "nccl" if with_nccl.toolkit or not with_nccl.needs_build else "gloo"


def for_run(spec: Spec) -> Horovod:
    """Return the Horovod with the planned version, since a node may have other toolkits than the planner."""
    return find(spec.settings, spec.transport, spec.software["horovod"])


def find(settings: Settings = _DEFAULT_SETTINGS, transport: str = "gloo", version: str = "") -> Horovod:
    installed = _usable_as_installed(settings)
    # A Horovod that has NCCL uses it for all that lies on a GPU.
    overruled = installed and settings.on_gpu and transport != "nccl" and "nccl" in installed.transports
    if installed and transport in installed.transports and not overruled:
        return installed
    exact, with_mpi = _our_build(settings, transport, version), _our_build(settings, "mpi")
    can_borrow = transport == "gloo" and exact.needs_build and not with_mpi.needs_build
    return with_mpi if can_borrow else exact


def compiler(env: Mapping[str, str] = os.environ) -> str | None:
    names = shlex.split(env.get("CXX", ""))[:1] or _COMPILERS
    return next(filter(None, (shutil.which(name, path=env.get("PATH")) for name in names)), None)


def is_ours(version: str) -> bool:
    return _OUR_SUFFIX in version


def _usable_as_installed(settings: Settings) -> Horovod | None:
    installed = _installed(Interpreter.of(settings))
    needs_gloo = launcher_of(settings).has_driver
    return None if installed and needs_gloo and "gloo" not in installed.transports else installed


def _our_build(settings: Settings, transport: str, version: str = "") -> Horovod:
    interpreter = Interpreter.of(settings)
    tensorflow = interpreter.distribution("tensorflow") or ("none", "0")
    transports = tuple(dict.fromkeys(["gloo", transport]))

    def folder(version: str) -> Path:
        name = "-".join([version, f"build{BUILD}", *tensorflow, interpreter.platform, *transports[1:]])
        return user_cache() / "horovod" / name

    ours = Horovod(OUR_VERSION, transports, interpreter, folder(OUR_VERSION), tuple(settings.setup))
    if transport != "nccl":
        return ours
    if not version and (toolkit := ours.toolkit):
        version = "{}.cuda{}.{}".format(OUR_VERSION, *toolkit.version)
    elif not version:  # a build that is there stays in use when a later shell lacks the toolkit
        pattern = folder(f"{OUR_VERSION}.cuda*")
        built = max((path.name for path in pattern.parent.glob(pattern.name)), default=OUR_VERSION)
        version = built.partition("-")[0]
    return replace(ours, version=version, folder=folder(version))


@cache
def _variables_after(setup: tuple[str, ...]) -> dict[str, str]:
    """Return the variables after the setup lines, or none if they fail, as they may on a submit host."""
    script = "\n".join([*setup, shlex.join([sys.executable, "-I", "-c", _PRINT_VARIABLES])])
    with contextlib.suppress(subprocess.SubprocessError, ValueError):
        printed = subprocess.check_output(
            ["bash", "-e", "-c", script],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_SETUP_SECONDS,
        )
        return dict(json.loads(printed.strip().rpartition(b"\n")[2]))
    return {}


@cache
def _installed(interpreter: Interpreter) -> Horovod | None:
    folder = interpreter.package_folder("horovod")
    if folder is None:
        return None
    # The probe imports TensorFlow, which takes seconds, so its answer is kept until either package changes.
    files = sorted(folder.glob("tensorflow/mpi_lib*"))
    stamps = [(str(f), f.stat().st_ctime_ns) for f in files]
    image = interpreter.image.contents if interpreter.image else ""
    key = digest([stamps, interpreter.distribution("tensorflow"), image])
    remembered = user_cache() / "horovod" / f"transports-{key[:16]}.json"
    if (files or image) and remembered.exists():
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
