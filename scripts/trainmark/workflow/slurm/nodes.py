"""The nodes and partitions of the cluster, as sinfo lists them."""

import math
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from trainmark.messages.errors import UserError, suggest
from trainmark.plan.nodes.fit import meets
from trainmark.system.node_sets import folded
from trainmark.workflow.slurm.commands import SlurmError, ask

# A node in one of these states takes no job until an administrator has seen to it.
_OUT_OF_SERVICE = ("down", "drain", "fail", "inval", "future")
# The type and number of GPUs, as in gpu:2(IDX:0-1) or gpu:a100:1(IDX:3).
GRES_GPUS = re.compile(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)")


class Node(NamedTuple):
    """A node as a member of one partition."""

    name: str
    partition: str
    is_in_default_partition: bool
    cpus: int
    memory_mb: int
    # How many it has of each type. A GPU without a type is under "".
    gpus: dict[str, int]
    features: tuple[str, ...]
    # The partition's limit for a job. None if it has none.
    most_minutes: int | None
    # Why it takes no jobs, as in "drained: bad fan". Empty if it does.
    fault: str
    # Slurm waits some minutes before it takes a silent node for down.
    responds: bool = True

    def gpu_count(self, gpu_type: str = "") -> int:
        return self.gpus.get(gpu_type, 0) if gpu_type else sum(self.gpus.values())

    def may_meet(self, constraint: str) -> bool:
        """Slurm alone can judge a constraint with counts or brackets."""
        return not constraint or meets(constraint, self.features) is not False


def listed_nodes() -> list[Node]:
    """Return a row for each node and each of its partitions."""
    listing = ask("sinfo", "--all", "--Node", "--noheader", "--format=%N|%P|%c|%m|%G|%f|%l|%T|%E")
    return [_node(*row) for line in listing.splitlines() if len(row := line.split("|", 8)) == 9]


def cluster_nodes() -> list[Node]:
    """Do as `listed_nodes`, for a command that cannot go on without them."""
    try:
        return listed_nodes()
    except SlurmError as error:
        raise UserError(
            f"sinfo fails ({error}), so nothing was submitted. Run again when Slurm answers."
        ) from None


def _node(
    name: str,
    partition: str,
    cpus: str,
    memory: str,
    gres: str,
    features: str,
    limit: str,
    state: str,
    why: str,
) -> Node:
    gpus: dict[str, int] = {}
    for gpu_type, count in GRES_GPUS.findall(gres):
        gpus[gpu_type] = gpus.get(gpu_type, 0) + int(count)
    fault = ""
    # A node that is being rebooted comes back by itself.
    if state.startswith(_OUT_OF_SERVICE) and not state.endswith(("@", "^")):
        fault = state.rstrip("*~#!%$-+") + ("" if why in ("", "none") else f": {why}")
    return Node(
        name,
        partition.rstrip("*"),
        partition.endswith("*"),
        int(cpus.rstrip("+")),
        int(memory.rstrip("+")),
        gpus,
        tuple(features.split(",")),
        minutes_in(limit),
        fault,
        responds="*" not in state,
    )


def minutes_in(time: str) -> int | None:
    """Read a time in any of Slurm's forms, such as 90, 1:30:00 or 2-12. Return None for any other text."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)):
        return None
    parts = [int(part) for part in found[2].split(":")]
    hours, minutes, seconds = [*parts, 0, 0][:3] if found[1] or len(parts) == 3 else [0, *parts, 0][:3]
    return 60 * (24 * int(found[1] or 0) + hours) + minutes + math.ceil(seconds / 60)


def choose_partition(nodes: list[Node], wanted: str, names: Iterable[str] = ()) -> str:
    """Return the partition for a job on the named nodes: the wanted one, the default, or any with them."""
    names, known = set(names), {node.name for node in nodes}
    if unknown := sorted(names - known):
        raise UserError(f"Slurm has no node {folded(unknown)}. `sinfo --Node` lists its nodes.")
    members: dict[str, set[str]] = {}
    for node in sorted(nodes, key=lambda node: not node.is_in_default_partition):
        members.setdefault(node.partition, set()).add(node.name)
    if wanted := wanted or os.environ.get("SBATCH_PARTITION", ""):
        if wanted not in members:
            raise UserError(f"Slurm has no partition '{wanted}' with nodes. {suggest(wanted, members)}")
        if outside := names - members[wanted]:
            raise UserError(f"the partition {wanted} lacks {folded(outside)}. Name nodes of one partition.")
        return wanted
    if not (fitting := [partition for partition in members if names <= members[partition]]):
        raise UserError(f"no one partition has all of {folded(names)}. Name nodes of one partition.")
    if not names and len(fitting) > 1 and not any(node.is_in_default_partition for node in nodes):
        raise UserError(f"this cluster has no default partition. Give --partition. {suggest('', members)}")
    return fitting[0]


def faults_of(nodes: Iterable[Node]) -> dict[str, str]:
    return {node.name: node.fault for node in nodes if node.fault}


def describe_faults(faults: dict[str, str]) -> str:
    """Return words such as "n[1-2] (drained: bad fan), n7 (down)"."""
    names: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names.setdefault(fault, []).append(name)
    return ", ".join(f"{folded(each)} ({fault})" for fault, each in names.items())
