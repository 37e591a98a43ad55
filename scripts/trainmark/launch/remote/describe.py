"""`python -m trainmark.launch.remote.describe` prints what the survey wants to know of its host."""

import json
import os
import platform
import socket
import sys
from dataclasses import asdict
from pathlib import Path

from trainmark.launch.machine_lock import boot_id, lock_identity
from trainmark.schema.pool import Host, Reach
from trainmark.system import machine
from trainmark.system.gpus import usable_gpus
from trainmark.system.interpreter import OURS
from trainmark.system.terminal import exit_on_user_error


def this_host(is_granted: bool = False) -> Host:
    """`is_granted` says that a scheduler has chosen the GPUs."""
    gpus = usable_gpus(is_granted)
    nccl = {name: version for name, version in OURS.packages.items() if name.startswith("nvidia-nccl")}
    return Host(
        socket.gethostname(),
        hardware=machine.describe_hardware(gpus),
        gpus=tuple(gpu.model for gpu in gpus),
        first_gpus=[machine.describe_gpus(gpus[: index + 1]) for index in range(len(gpus))],
        libraries=OURS.versions() | nccl | {"libc": platform.libc_ver()[1]},
        boot=boot_id(),
        machine=lock_identity(),
        identity=f"{boot_id()} {socket.gethostname()} {_network_namespace()}",
        installed_cores=os.cpu_count() or 0,
    )


def _network_namespace() -> str:
    link = Path("/proc/self/ns/net")
    return str(link.readlink()) if link.is_symlink() else ""


if __name__ == "__main__":
    with exit_on_user_error():
        print(json.dumps({"host": asdict(this_host(is_granted=sys.argv[1] == Reach.SRUN))}))
