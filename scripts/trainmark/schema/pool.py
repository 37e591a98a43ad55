"""A pool: the nodes that a workflow holds, which are those of a Slurm allocation or the config's `hosts`."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from trainmark.schema.diagnostic import Diagnostic

# Tells a runner which hosts its job has.
LEASE = "TRAINMARK_LEASE"
# Set for all that a run starts. A benchmark that calls trainmark must leave the allocation to its workflow.
INSIDE_A_RUN = "TRAINMARK_INSIDE_A_RUN"
# A kernel's update changes by a little how much memory it reports.
_SAME_MEMORY_WITHIN = 0.1


class Reach(StrEnum):
    """How a command gets to a host. Each is a module in launch/remote/."""

    SRUN = "srun"
    SSH = "ssh"


@dataclass(frozen=True)
class Host:
    """One node, as the survey has found it."""

    # As Slurm or the config names it.
    name: str
    # As in run.json: `cpu`, `cores` (those that a run can have), `memory_gib`, and of all its GPUs `gpu`,
    # `driver` and `gpu_power_limit`.
    hardware: dict[str, Any] = field(default_factory=dict, hash=False)
    # The model of each GPU that a run can have. It is empty text where NVML does not tell.
    gpus: tuple[str, ...] = ()
    # The last three keys of `hardware` for a run that takes one GPU, two, and so on.
    first_gpus: list[dict[str, str]] = field(default_factory=list, hash=False)
    # The versions of Python, the C library and the frameworks in trainmark's own interpreter.
    libraries: dict[str, str] = field(default_factory=dict, hash=False)
    # Equal for hosts that are one machine with one machine lock. Empty where that lock is switched off.
    machine: str = ""
    # All cores of the machine, of which an allocation may have only some.
    installed_cores: int = 0
    # The rest is known only under Slurm: the node's features, and the types and number of the job's GPUs.
    features: tuple[str, ...] = ()
    gpu_types: tuple[str, ...] = ()
    gres_gpus: int = 0

    @property
    def kind(self) -> tuple[str, ...]:
        """What peers share: processor, model of GPU, driver and libraries."""
        parts = (str(self.hardware.get(part, "")) for part in ("cpu", "gpu", "driver"))
        return (*parts, *(f"{name} {version}" for name, version in sorted(self.libraries.items())))

    def hardware_with(self, gpus: int) -> dict[str, Any]:
        """Return the hardware of a run that takes this many of its GPUs."""
        own = {part: self.hardware[part] for part in ("cpu", "cores", "memory_gib") if part in self.hardware}
        return own | (self.first_gpus[:gpus] or [{}])[-1]


@dataclass(frozen=True)
class Pool:
    reach: Reach
    # Those that answered the survey, in the order of the allocation or the config.
    hosts: tuple[Host, ...]
    # Those that did not, each with cause and remedy.
    missing: dict[str, Diagnostic] = field(default_factory=dict, hash=False)
    # The host that the workflow itself runs on, if it is one of them.
    head: str = ""
    # Slurm's job and its partition, and whether that is the one for jobs that name none.
    job: str = ""
    partition: str = ""
    is_default_partition: bool = True

    @property
    def origin(self) -> str:
        """Name these nodes, if a job that is submitted without a partition would never get them."""
        if self.reach is Reach.SSH:
            return "ssh hosts"
        return "" if self.is_default_partition else origin_in(self.partition)


def origin_in(partition: str) -> str:
    return f"the partition {partition}"


@dataclass(frozen=True)
class Lease:
    """The hosts that one job has to itself."""

    reach: str
    # In the order of the run's nodes.
    hosts: list[str]
    # One of them for each machine lock that they have.
    lock_hosts: list[str] = field(default_factory=list)
    # Other jobs of the pool may run on the same machine, since this one is not bound by the processor.
    shares_machine: bool = False
    # The GPUs that its steps ask of Slurm on each node.
    gres_gpus: int = 0
    origin: str = ""

    def as_variable(self) -> dict[str, str]:
        return {LEASE: json.dumps(asdict(self))}


def own_lease() -> Lease | None:
    """Return the lease of the job that this process belongs to, if that runs in a pool."""
    return Lease(**json.loads(text)) if (text := os.environ.get(LEASE)) else None


def unlike_parts(one: Mapping[str, Any], other: Mapping[str, Any], parts: list[str]) -> list[str]:
    """Return those of these parts in which two descriptions of hardware differ."""

    def differs(part: str) -> bool:
        if part == "memory_gib":
            return bool(abs(one.get(part, 0) - other[part]) > _SAME_MEMORY_WITHIN * other[part])
        return (one.get(part) or "") != (other.get(part) or "")

    return list(filter(differs, parts))
