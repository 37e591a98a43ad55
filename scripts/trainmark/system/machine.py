"""The cores that this process may use, and a description of its machine."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from trainmark.system.gpus import Gpu
from trainmark.system.secrets.secret_env import is_secret

CAN_PIN = hasattr(os, "sched_setaffinity")
# Slurm, PBS and LSF each give a job its id in one of these.
JOB_ID_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_CPUS = Path("/sys/devices/system/cpu")
TORCH_PREFIXES = ("PYTORCH_ALLOC_", "PYTORCH_CUDA_ALLOC_", "TORCH_NCCL_", "TORCH_CUDNN_", "TORCH_ALLOW_TF32_")
_TUNING_PREFIXES = ("TF_", "XLA_", "NCCL_", "HOROVOD_", *TORCH_PREFIXES)
# Terraform and Azure Pipelines use TensorFlow's prefix too.
_NOT_TENSORFLOW = re.compile(
    r"TF_(CLI|LOG|VAR|TOKEN|PLUGIN|REGISTRY|CLOUD|HTTP|REATTACH|STATE|ACC)(_\w*)?"
    r"|TF_(DATA_DIR|WORKSPACE|IN_AUTOMATION|INPUT|IGNORE|BUILD)"
)


def usable_cores() -> list[int]:
    """Return the CPUs that affinity and cgroup allow, with each core's first thread before any second one."""
    allowed = sorted(os.sched_getaffinity(0)) if CAN_PIN else list(range(os.cpu_count() or 1))
    thread_number = {cpu: number for core in physical_cores(allowed) for number, cpu in enumerate(core)}
    quota = cgroup_core_quota(Path("/sys/fs/cgroup"), _read(Path("/proc/self/cgroup")))
    return sorted(allowed, key=thread_number.__getitem__)[:quota]


def physical_cores(cpus: list[int]) -> list[list[int]]:
    """Group these CPUs by physical core."""
    cores: dict[str, list[int]] = {}
    for cpu in cpus:
        cores.setdefault(_read(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu), []).append(cpu)
    return list(cores.values())


def cgroup_core_quota(root: Path, membership: str) -> int | None:
    """Return how many whole cores the tightest CPU limit above this process allows, in cgroup v1 or v2."""
    quotas = []
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        leaf = Path(group.lstrip("/"))
        for level in (leaf, *leaf.parents):
            folder = root / controllers / level
            names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            limit = " ".join(_read(folder / name) for name in names).split()
            if len(limit) == 2 and limit[0].isdigit():
                quotas.append(max(1, int(limit[0]) // int(limit[1])))
    return min(quotas, default=None)


def describe_hardware(gpus: list[Gpu]) -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.+)$", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return {
        "cpu": model[1] if model else platform.processor() or platform.machine(),
        "cores": len(usable_cores()),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "gpu": ", ".join(sorted({gpu.model for gpu in gpus})),
        "driver": gpus[0].driver if gpus else "",
    }


def inherited_env(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the variables that tune a framework, and so can change a number although no config has them."""
    return {
        name: value
        for name, value in sorted(variables.items())
        if name.startswith(_TUNING_PREFIXES)
        and not (_NOT_TENSORFLOW.fullmatch(name) or is_secret(name, value))
    }


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
