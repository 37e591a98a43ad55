"""Describes where the runs will go: to this machine, or to a cluster whose nodes we cannot see."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from trainmark.messages.errors import UserError
from trainmark.messages.plan import SkipMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.settings import Settings
from trainmark.schema.spec import SCHEDULER_LIMITS, Spec
from trainmark.system import machine
from trainmark.system.gpus import Gpu, usable_gpus
from trainmark.system.interpreter import Interpreter
from trainmark.workloads import workload_of

# The default resource by which a profile says what `device: auto` means on its cluster.
DEVICE_RESOURCE = "cluster_device"


@dataclass(frozen=True)
class ThisMachine:
    gpus: list[Gpu] = field(default_factory=usable_gpus)
    limits: dict[str, str] = field(default_factory=dict)

    @property
    def hardware(self) -> dict[str, Any]:
        return machine.describe_hardware(self.gpus)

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
        return None


@dataclass(frozen=True)
class UsersShell(ThisMachine):
    """This machine as the user's shell has it: the working directory, with every core and GPU."""

    def place(self, settings: Settings) -> Settings:
        return replace(super().place(settings), shell_folder=str(Path.cwd()))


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
        return None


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
