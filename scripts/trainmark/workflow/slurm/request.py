"""What an allocation asks of Slurm."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from trainmark.messages.errors import UserError, counted
from trainmark.system.node_sets import folded

# The resources that pass to sbatch as they are, each with its option.
SITE_OPTIONS = {"slurm_account": "--account", "qos": "--qos", "reservation": "--reservation"}


@dataclass(frozen=True)
class Request:
    partition: str
    nodes: int
    minutes: int
    # The nodes that must be among them, and those that must not.
    nodelist: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    constraint: str = ""
    # The least that each node must have. A job holds its nodes whole, and without a figure all their memory.
    cores: int = 1
    gpus: int = 0
    gpu_type: str = ""
    memory_mb: int = 0
    # Further options of sbatch, which override the others.
    extra: tuple[str, ...] = ()

    @property
    def options(self) -> list[str]:
        gres = ":".join(filter(None, ["gpu", self.gpu_type, str(self.gpus)])) if self.gpus else ""
        values = {
            "partition": self.partition,
            "nodes": self.nodes,
            "time": self.minutes,
            "nodelist": folded(self.nodelist),
            "exclude": folded(self.exclude),
            "constraint": self.constraint,
            "mincpus": self.cores,
            "gres": gres,
            "mem": "" if any(word.startswith("--mem") for word in self.extra) else self.memory_mb,
        }
        return [
            "--exclusive",
            *(f"--{name}={value}" for name, value in values.items() if value != ""),
            *self.extra,
        ]

    def __str__(self) -> str:
        gpus = f" with {counted(self.gpus, 'GPU')}{' each' * (self.nodes > 1)}" if self.gpus else ""
        hours, minutes = divmod(self.minutes, 60)
        time = " ".join([f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes))
        return f"{counted(self.nodes, 'node')}{gpus} in the partition {self.partition}, for at most {time}"


def site_options(resources: Mapping[str, str]) -> tuple[str, ...]:
    """Return the options of sbatch for an account, a QOS, a reservation and `slurm_extra`."""
    own = [f"{option}={resources[name]}" for name, option in SITE_OPTIONS.items() if resources.get(name)]
    try:
        return (*shlex.split(resources.get("slurm_extra", "")), *own)
    except ValueError:
        raise UserError("slurm_extra has a quote that is not closed. Close it.") from None
