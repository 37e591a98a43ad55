"""Describes where the runs will go: to this machine, to a cluster whose nodes we cannot see, or to a pool."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from trainmark.messages.errors import UserError
from trainmark.messages.hosts import HostMessage
from trainmark.messages.plan import PlanMessage, SkipMessage
from trainmark.plan.nodes.chooser import NodeChooser
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.pool import CellDefaults, Pool, Reach
from trainmark.schema.settings import Settings
from trainmark.schema.spec import SCHEDULER_LIMITS, Spec
from trainmark.system import machine
from trainmark.system.gpus import Gpu, has_amd_gpu, usable_gpus
from trainmark.system.interpreter import Interpreter
from trainmark.workloads import workload_of

# The default resource by which a profile says what `device: auto` means on its cluster.
DEVICE_RESOURCE = "cluster_device"
# By this `trainmark submit` tells its job the `CellDefaults` with which it has planned, as JSON.
SUBMITTED_DEFAULTS = "TRAINMARK_SUBMITTED_DEFAULTS"
# Slurm names the type of a slice by its profile, as in 1g.10gb or nvidia_a100_3g.39gb.
_MIG_PROFILE = re.compile(r"\dg\.\d+gb")


@dataclass(frozen=True)
class ThisMachine:
    gpus: list[Gpu] = field(default_factory=usable_gpus)
    limits: dict[str, str] = field(default_factory=dict)

    @property
    def hardware(self) -> dict[str, Any]:
        """With `first_gpus`, which describes what a run gets that needs one GPU, two, and so on."""
        firsts = [machine.describe_gpus(self.gpus[: index + 1]) for index in range(len(self.gpus))]
        return machine.describe_hardware([]) | {"first_gpus": firsts}

    def place(self, settings: Settings) -> Settings:
        """Choose the device if the config has not, and leave out what only a cluster takes."""
        device = settings.device or ("gpu" if self.gpus and not _has_cpu_build(settings) else "cpu")
        return replace(settings, device=device, partition="", constraint="", nodelist="", gpu_type="")

    def obstacle(self, spec: Spec) -> Diagnostic | None:
        """Return why this machine is too small for the cell."""
        if (nodes := spec.settings.nodes) > 1:
            return SkipMessage.NEEDS_NODES(nodes=nodes)
        if (needed := spec.settings.gpus_needed) > len(self.gpus):
            return SkipMessage.NEEDS_GPUS(needed=needed, present=len(self.gpus) or "none")
        return _between_slices(spec.settings) if any(gpu.is_slice for gpu in self.gpus[:needed]) else None

    def why_on_the_cpu(self, settings: Settings) -> Diagnostic | None:
        """Return why `device: auto` leaves this machine's GPU unused, if it has one."""
        if settings.on_gpu:
            return None
        if self.gpus:
            return PlanMessage.CPU_BUILD_BESIDE_GPU(framework=workload_of(settings).framework)
        return PlanMessage.AMD_GPU_UNUSED() if has_amd_gpu() else None


@dataclass(frozen=True)
class UsersShell(ThisMachine):
    """This machine as the user's shell has it: the working directory, with every core and GPU."""

    def place(self, settings: Settings) -> Settings:
        return replace(super().place(settings), shell_folder=str(Path.cwd()))


def _between_slices(settings: Settings) -> Diagnostic | None:
    """Return the obstacle for a cell whose GPUs are MIG slices, if it has several that NCCL would join."""
    needs_nccl = settings.gpus_needed > 1 and settings.strategy_args.transport not in ("gloo", "mpi")
    return SkipMessage.SEVERAL_MIG_SLICES() if needs_nccl else None


def _has_cpu_build(settings: Settings) -> bool:
    framework = workload_of(settings).framework
    return bool(framework) and Interpreter.of(settings).is_cpu_build(framework)


@dataclass(frozen=True)
class Cluster:
    """A cluster, whose scheduler decides what fits. The fields are the defaults of its profile."""

    device: str
    partition: str
    constraint: str
    limits: dict[str, str]
    # See `Pool.origin`.
    origin: str = ""

    @property
    def hardware(self) -> dict[str, Any]:
        return {}

    def place(self, settings: Settings) -> Settings:
        return replace(
            settings,
            cluster=True,  # or a result of the submit host would pass for one of the cluster
            device=settings.device or self.device,
            partition=settings.partition or self.partition,
            constraint=settings.constraint or self.constraint,
        )

    def obstacle(self, spec: Spec) -> Diagnostic | None:
        return _between_slices(spec.settings) if _MIG_PROFILE.search(spec.settings.gpu_type) else None


class Allocation(Cluster):
    """Nodes that a workflow holds, or will hold. `device: auto` leaves their GPUs to frameworks with CUDA."""

    def __init__(self, defaults: CellDefaults, origin: str = "") -> None:
        super().__init__(defaults.device, defaults.partition, defaults.constraint, {}, origin)
        self._nodelist = defaults.nodelist

    def place(self, settings: Settings) -> Settings:
        on_gpu = not settings.device and self.device == "gpu" and not _has_cpu_build(settings)
        device = settings.device or ("gpu" if on_gpu else "cpu")
        return super().place(replace(settings, device=device, nodelist=settings.nodelist or self._nodelist))


class PoolTarget(Allocation):
    """The nodes of an allocation, or ssh hosts: a cluster whose nodes we hold, and have seen."""

    def __init__(self, pool: Pool) -> None:
        if submitted := os.environ.get(SUBMITTED_DEFAULTS):
            defaults = CellDefaults(*json.loads(submitted))
        else:
            device = "gpu" if any(host.gpus for host in pool.hosts) else "cpu"
            defaults = CellDefaults(device, "" if pool.is_default_partition else pool.partition)
        super().__init__(defaults, pool.origin)
        self.pool, self.nodes = pool, NodeChooser(pool)

    def obstacle(self, spec: Spec) -> Diagnostic | None:
        if self.pool.reach is Reach.SSH and spec.needs_mpirun and spec.settings.nodes > 1:
            return HostMessage.MPI_OVER_SSH()
        return self.nodes.obstacle(spec) or super().obstacle(spec)


Target = ThisMachine | Cluster


def cluster(default_resources: Mapping[str, object]) -> Cluster:
    given = {name: str(value).strip("'\"") for name, value in default_resources.items()}
    if (device := given.get(DEVICE_RESOURCE, "gpu")) not in ("cpu", "gpu"):
        raise UserError(f"the profile's {DEVICE_RESOURCE} is '{device}'. Give cpu or gpu.")
    limits = {name: given[name] for name in SCHEDULER_LIMITS if given.get(name, "").isdecimal()}
    return Cluster(device, given.get("slurm_partition", ""), given.get("constraint", ""), limits)


def from_profile(folder: Path) -> Target:
    try:
        profile = dict(yaml.safe_load((folder / "config.yaml").read_text()))
    except (OSError, ValueError, TypeError, yaml.YAMLError):
        raise UserError(f"{folder} is no profile. Name a folder with a valid config.yaml.") from None
    resources = profile.get("default-resources") or {}
    if isinstance(resources, list):
        resources = dict(item.split("=", 1) for item in resources)
    return ThisMachine() if profile.get("executor", "local") == "local" else cluster(resources)
