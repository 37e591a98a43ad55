"""A pool: the nodes that a workflow holds, which are those of a Slurm allocation or the config's `hosts`."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.spec import Spec

# Tells a runner which hosts its job has.
LEASE = "TRAINMARK_LEASE"
# Set for all that a run starts. A benchmark that calls trainmark must leave the allocation to its workflow.
INSIDE_A_RUN = "TRAINMARK_INSIDE_A_RUN"
SSH_ORIGIN = "ssh hosts"
GPU_PARTS = ("gpu", "driver", "gpu_power_limit")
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
    # Differs between machines, and after a restart.
    boot: str = ""
    # Equal for hosts that are one machine with one machine lock. Empty where that lock is switched off.
    machine: str = ""
    # Equal for two names that lead to one host.
    identity: str = ""
    # All cores of the machine, of which an allocation may have only some.
    installed_cores: int = 0
    # The rest is known only under Slurm: the node's features, and the types and number of the job's GPUs.
    features: tuple[str, ...] = ()
    gpu_types: tuple[str, ...] = ()
    gres_gpus: int = 0
    # Whether Slurm hands out its GPUs, so that a job may use only those that it was given.
    has_gres_gpus: bool = False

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
        """Tell ssh hosts from a scheduler's cluster, since results of the one never count for the other."""
        return SSH_ORIGIN if self.reach is Reach.SSH else ""


class CellDefaults(NamedTuple):
    """What an allocation gives the cells that do not say it themselves, as a profile's defaults do."""

    # What `device: auto` means there.
    device: str = "cpu"
    partition: str = ""
    constraint: str = ""
    nodelist: str = ""


@dataclass(frozen=True)
class Lease:
    """The hosts that one job has to itself."""

    reach: str
    hosts: list[str]
    # One host for each machine lock that the runner must take. Without any, it takes its own machine's.
    lock_hosts: list[str] = field(default_factory=list)
    # Other jobs of the pool may run on the same machine, since this one is not bound by the processor.
    shares_machine: bool = False
    # For each host, the GPUs that Slurm has given the allocation there.
    gres_gpus: list[int] = field(default_factory=list)
    origin: str = ""

    def as_variable(self) -> dict[str, str]:
        return {LEASE: json.dumps(asdict(self))}


def lease_of(spec: Spec) -> Lease | None:
    """Return the lease of a cell's job. A local run has none, even where another run has started it."""
    return own_lease() if spec.settings.cluster else None


def own_lease() -> Lease | None:
    """Return the lease of the job that this process belongs to, if that runs in a pool."""
    return Lease(**json.loads(text)) if (text := os.environ.get(LEASE)) else None


def unlike_parts(
    one: Mapping[str, Any], other: Mapping[str, Any], on_gpu: bool, with_cores: bool = True
) -> list[str]:
    """Return the parts in which two descriptions of hardware differ, of those that can change a number."""
    parts = ["cpu", *(["cores"] if with_cores else []), *(GPU_PARTS if on_gpu else ())]
    found = [part for part in parts if (one.get(part) or "") != (other.get(part) or "")]
    memory = other.get("memory_gib", 0)
    has_other_memory = memory and abs(one.get("memory_gib", 0) - memory) > _SAME_MEMORY_WITHIN * memory
    return [*found, "memory_gib"] if has_other_memory else found


def joined_hardware(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    """Describe the hardware of a run by that of its nodes, in whichever order they come."""
    joined = {part: value for node in nodes[::-1] for part, value in node.items()}
    for part in joined.keys() & {"cpu", *GPU_PARTS}:
        joined[part] = " and ".join(sorted({node[part] for node in nodes if part in node}))
    return joined | {
        part: min(node[part] for node in nodes) for part in joined.keys() & {"cores", "memory_gib"}
    }
