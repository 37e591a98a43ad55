"""Keeps other people's servers, which have no option for that, to one address.

TensorFlow's gRPC, PyTorch's store, Open MPI and elastic Horovod listen on every interface. A small preloaded
library, listen_on.c, binds them anew. It needs no privileges, and leaves a program its access to the network.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from trainmark.messages.launch import MachineMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import file_digest
from trainmark.system.folders import user_cache
from trainmark.system.machine import JOB_ID_VARIABLES
from trainmark.system.network import LOOPBACK, LOOPBACK_INTERFACE, can_be_private, is_switched_off

# A cell's setup lines may replace LD_PRELOAD, so this line follows them.
PRELOAD_AGAIN = '[ -z "${TRAINMARK_PRELOAD-}" ] || export LD_PRELOAD="${LD_PRELOAD-} $TRAINMARK_PRELOAD"'
_SOURCE = Path(__file__).with_name("listen_on.c")
_COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
# Without the link to this system's C library, it also loads in a container that has another.
_OPTIONS = ("-x", "c", "-O1", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE")


def has_open_servers(spec: Spec) -> bool:
    """Tell whether a run is known to start servers that would listen on every interface."""
    has_local_mpirun = spec.needs_mpirun and spec.settings.workers > 1 and not spec.settings.cluster
    return launcher_of(spec.settings).has_open_servers or has_local_mpirun


def needs_no_network(spec: Spec) -> bool:
    """Tell whether all of a run is our own code on this machine, so that it can do with loopback alone."""
    settings = spec.training
    return bool(
        settings and not (settings.user_files or settings.cluster or settings.setup or settings.interpreter)
    )


def obstacle(spec: Spec) -> Diagnostic | None:
    """Return why a planned run's servers cannot be confined, or None if they can or need not be."""
    if spec.settings.cluster:
        library()  # the nodes share the cache, and often have no compiler
        return None
    if not has_open_servers(spec) or is_switched_off() or not (reason := library_obstacle()):
        return None
    return None if needs_no_network(spec) and can_be_private() else reason


def library_obstacle() -> Diagnostic | None:
    """Return why the library cannot be built. Systems other than Linux have no remedy, and go without."""
    if sys.platform != "linux" or library():
        return None
    return MachineMessage.SERVERS_UNCONFINED(cache=str(user_cache()))


def only_on(address: str, ports: Iterable[int], env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep the servers on these ports, or else all servers, to `address`.

    They are for a process that would otherwise have `env`, and are empty where the library cannot be had.
    """
    if not (path := library()):
        return {}
    listed = "".join(f"{port}," for port in ports)
    others = [each for each in re.split(r"[\s:]", env.get("LD_PRELOAD", "")) if each and each != str(path)]
    return {
        "LD_PRELOAD": " ".join([*others, str(path)]),
        "TRAINMARK_PRELOAD": str(path),
        "TRAINMARK_LISTEN_ON": address,
        "TRAINMARK_LISTEN_PORTS": listed and f",{listed}",
    }


def mpi_on_loopback(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for an mpirun whose ranks all stay on this machine.

    Inside a scheduler's job there are none, since mpirun calls on the job's nodes even then.
    """
    if any(name in env for name in JOB_ID_VARIABLES) or not (confined := only_on(LOOPBACK, (), env)):
        return {}
    has_chosen = any(name.startswith("OMPI_MCA_btl_tcp_if_") for name in env)
    return confined | ({} if has_chosen else {"OMPI_MCA_btl_tcp_if_include": LOOPBACK_INTERFACE})


@cache
def library() -> Path | None:
    """Return the library in the user's cache, which the first call builds, or None if it cannot."""
    path = user_cache() / "listen_on" / f"{file_digest(_SOURCE)[:12]}-{platform.machine()}.so"
    if sys.platform != "linux" or re.search(r"[\s:]", str(path)):  # these would split LD_PRELOAD
        return None
    if not path.exists() and (compiler := next(filter(None, map(shutil.which, _COMPILERS)), None)):
        draft = path.with_name(f".{platform.node()}-{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([compiler, *_OPTIONS, "-o", draft, _SOURCE], check=True, capture_output=True)
            draft.replace(path)
        except (OSError, subprocess.CalledProcessError):
            return None
    return path if path.exists() else None
