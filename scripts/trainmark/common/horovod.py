"""Which Horovod a run gets: one that already imports, or else ours from the user's cache."""

import contextlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainmark.common import software
from trainmark.common.files import digest, user_cache, write_atomically

VERSION = "0.28.1"
# Raise this when a change to the build makes cached ones unfit.
_RECIPE = 1
_PROBE = (
    "import json, horovod, horovod.tensorflow as hvd; "
    "print(json.dumps([horovod.__version__, bool(hvd.gloo_built()), bool(hvd.nccl_built())]))"
)


@dataclass(frozen=True)
class Horovod:
    version: str
    has_nccl: bool = False
    # Where our build lies, or will lie. None for a Horovod that imports without help.
    folder: Path | None = None

    @property
    def needs_build(self) -> bool:
        return self.folder is not None and not (self.folder / "horovod").is_dir()

    def transport(self, device: str) -> str:
        return "nccl" if self.has_nccl and device == "gpu" else "gloo"


@cache
def find() -> Horovod:
    return _installed() or Horovod(VERSION, folder=build_folder())


def python_path(env: Mapping[str, str]) -> str:
    """PYTHONPATH for a process that would otherwise have `env`, and needs Horovod."""
    return os.pathsep.join(filter(None, [str(find().folder or ""), env.get("PYTHONPATH")]))


def make_importable() -> None:
    if find().folder:
        sys.path.insert(0, str(find().folder))


def build_folder() -> Path:
    name, version = software.distribution("tensorflow") or ("none", "0")
    target = f"{name}-{version}-{sys.implementation.cache_tag}-{platform.machine()}"
    return user_cache() / "horovod" / f"{VERSION}-{_RECIPE}-{target}"


def build_obstacle() -> str:
    """Why Horovod cannot be built here, with the remedy; empty if it can."""
    compilers = shlex.split(os.environ.get("CXX", ""))[:1] or ["c++", "g++", "clang++"]
    if not any(map(shutil.which, compilers)):
        missing = f"no C++ compiler was found (tried {', '.join(compilers)})"
    elif not shutil.which("make"):
        missing = "make was not found"
    else:
        return ""
    return (
        f"Horovod has to be built, and {missing}. Install a C++17 compiler and make "
        "(Debian, Ubuntu: apt install g++ make), or use strategy: single"
    )


def _installed() -> Horovod | None:
    folder = software.package_folder("horovod")
    if folder is None:
        return None
    # The probe imports TensorFlow, which takes seconds, so its answer is kept until either package changes.
    files = sorted([folder / "__init__.py", *folder.glob("tensorflow/mpi_lib*")])
    key = digest([[(str(f), f.stat().st_ctime_ns) for f in files], software.distribution("tensorflow")])
    remembered = user_cache() / "horovod" / f"probe-{key[:16]}.json"
    if remembered.exists():
        answer = remembered.read_text()
    else:
        probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True, text=True)
        if probe.returncode != 0:
            return None
        answer = probe.stdout.splitlines()[-1]
        with contextlib.suppress(OSError):
            write_atomically(remembered, answer)
    version, has_gloo, has_nccl = json.loads(answer)
    # Ranks find each other through Gloo, so a build with MPI alone cannot be started.
    return Horovod(version, has_nccl) if has_gloo else None
