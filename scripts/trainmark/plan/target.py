"""Where the runs will go: to this machine, or to a cluster of which the submit host knows nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from trainmark.schema.errors import UserError
from trainmark.schema.spec import SCHEDULER_LIMITS
from trainmark.system import machine

# The default resource by which a profile says what `device: auto` means on its cluster.
DEVICE_RESOURCE = "cluster_device"


@dataclass(frozen=True)
class Target:
    # None on a cluster, where the scheduler decides what fits.
    gpus: list[machine.Gpu] | None
    has_gpu: bool
    # What the profile gives to a cell that names none.
    partition: str = ""
    constraint: str = ""
    limits: dict[str, str] = field(default_factory=dict)

    @property
    def is_cluster(self) -> bool:
        return self.gpus is None


def this_machine() -> Target:
    gpus = machine.usable_gpus()
    return Target(gpus, has_gpu=bool(gpus))


def cluster(default_resources: Mapping[str, object]) -> Target:
    given = {name: str(value).strip("'\"") for name, value in default_resources.items()}
    if (device := given.get(DEVICE_RESOURCE, "gpu")) not in ("cpu", "gpu"):
        raise UserError(f"the profile's {DEVICE_RESOURCE} is '{device}'. Give cpu or gpu.")
    limits = {name: given[name] for name in SCHEDULER_LIMITS if given.get(name, "").isdecimal()}
    return Target(
        None, device == "gpu", given.get("slurm_partition", ""), given.get("constraint", ""), limits
    )


def from_profile(folder: Path) -> Target:
    try:
        profile = dict(yaml.safe_load((folder / "config.yaml").read_text()))
    except (OSError, ValueError, TypeError, yaml.YAMLError):
        raise UserError(f"{folder} is no profile. Name a folder with a valid config.yaml.") from None
    resources = profile.get("default-resources") or {}
    if isinstance(resources, list):
        resources = dict(item.split("=", 1) for item in resources)
    return this_machine() if profile.get("executor", "local") == "local" else cluster(resources)
