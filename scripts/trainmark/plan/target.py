"""Where the runs will go: to this machine, or to a cluster of which the submit host knows nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from trainmark.messages.errors import UserError, counted
from trainmark.schema.settings import Settings, TrainingSettings
from trainmark.schema.spec import SCHEDULER_LIMITS, Spec
from trainmark.system import machine
from trainmark.system.gpus import Gpu, usable_gpus
from trainmark.system.interpreter import Interpreter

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
        interpreter = Interpreter.of(settings)
        lacks_cuda = isinstance(settings, TrainingSettings) and interpreter.is_cpu_build(settings.framework)
        device = settings.device or ("gpu" if self.gpus and not lacks_cuda else "cpu")
        return replace(settings, device=device, partition="", constraint="", nodelist="", gpu_type="")

    def obstacle(self, spec: Spec) -> str:
        """Why the cell cannot run here, with the remedy."""
        if (nodes := spec.settings.nodes) > 1:
            return f"needs {nodes} nodes. Run it with a cluster profile, such as --profile profiles/slurm"
        if (needed := spec.settings.gpus_needed) > len(self.gpus):
            return (
                f"needs {counted(needed, 'GPU')}, and this machine has {len(self.gpus) or 'none'}. "
                "Run it on one that has enough"
            )
        return ""


@dataclass(frozen=True)
class Cluster:
    """Its scheduler decides what fits. These are what the profile gives to a cell that names none."""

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

    def obstacle(self, spec: Spec) -> str:
        return ""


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
