"""Finds the smallest allocation that holds the runs which are due."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from trainmark.messages.errors import UserError, counted
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.launchers import cores_per_task, task_count
from trainmark.schema.spec import Spec
from trainmark.system.node_sets import expand_nodes, folded
from trainmark.workflow.slurm.nodes import Node, describe_faults, faults_of
from trainmark.workflow.slurm.request import SITE_OPTIONS, Request, site_options

JOB_FOR_EACH_RUN = "or give each run a job of its own with `trainmark run FILE --profile DIR`"


@dataclass(frozen=True)
class Wishes:
    """What the user has asked for. Zero and empty leave the choice to the cells."""

    partition: str = ""
    account: str = ""
    constraint: str = ""
    nodelist: str = ""
    nodes: int = 0
    minutes: int = 0
    # The default resources of a profile.
    defaults: dict[str, str] = field(default_factory=dict)


class Need(NamedTuple):
    """What a run needs. Cores, GPUs and memory are those of each of its nodes."""

    partition: str
    nodes: int
    # The nodes that it must have. A nodelist that is longer than it needs is an offer to choose from.
    nodelist: tuple[str, ...]
    offered: tuple[str, ...]
    constraint: str
    gpu_type: str
    gpus: int
    cores: int
    memory_mb: int

    def is_met_by(self, node: Node) -> bool:
        return (
            (not self.offered or node.name in self.offered)
            and node.may_meet(self.constraint)
            and node.gpu_count(self.gpu_type) >= self.gpus
            and node.memory_mb >= self.memory_mb
        )

    def __str__(self) -> str:
        parts = {
            counted(self.gpus, f"{self.gpu_type} GPU".strip()): self.gpus,
            f"{self.memory_mb} MB of memory": self.memory_mb,
            f"the features {self.constraint}": self.constraint,
        }
        nodes = counted(self.nodes, "node") + f" of {folded(self.offered)}" * bool(self.offered)
        nodes = folded(self.nodelist) if len(self.nodelist) == self.nodes else nodes
        return " with ".join(filter(None, [nodes, " and ".join(text for text in parts if parts[text])]))


class Fit(NamedTuple):
    # Without a time limit.
    request: Request
    jobs: list[Job]
    # Why the others do not fit, each reason with the ids of its cells.
    left_out: dict[str, list[str]]


def need_of(spec: Spec, wishes: Wishes) -> Need:
    settings, memory = spec.settings, (wishes.defaults | spec.resources).get("mem_mb", "")
    gpus, named = settings.gpus_needed // settings.nodes, expand_nodes(settings.nodelist)
    return Need(
        settings.partition,
        settings.nodes,
        named if len(named) <= settings.nodes else (),
        named if len(named) >= settings.nodes else (),
        settings.constraint or wishes.defaults.get("constraint", ""),
        settings.gpu_type if gpus else "",
        gpus,
        cores_per_task(spec) * task_count(spec) // settings.nodes,
        int(memory) if memory.isdecimal() else 0,
    )


def fit(jobs: list[Job], wishes: Wishes, partition: str, cluster: list[Node]) -> Fit:
    """Leave out the jobs that the partition cannot run as it is, and ask for what the others need."""
    named = expand_nodes(wishes.nodelist)
    nodes = [node for node in cluster if node.partition == partition and node.may_meet(wishes.constraint)]
    nodes = [node for node in nodes if node.name in named or not named]
    if faults := faults_of(node for node in nodes if named):
        raise UserError(
            f"--nodelist has nodes that are out of service: {describe_faults(faults)}. Leave them out."
        )
    needs = {run.spec.cell: need_of(run.spec, wishes) for job in jobs for run in job}
    obstacles = {need: _obstacle(need, wishes, partition, nodes) for need in set(needs.values())}
    left_out: dict[str, list[str]] = {}
    for cell, need in needs.items():
        if obstacles[need]:
            left_out.setdefault(obstacles[need], []).append(cell)
    jobs = [[run for run in job if not obstacles[needs[run.spec.cell]]] for job in jobs]
    if not (jobs := [job for job in jobs if job]):
        raise UserError(
            "\n  ".join(["no run that is due fits, so nothing was submitted.", *describe(left_out)])
        )
    specs = {run.spec.cell: run.spec for job in jobs for run in job}
    extra = site_options(_site_resources(specs.values(), wishes))
    return Fit(_request({needs[cell] for cell in specs}, wishes, partition, nodes, extra), jobs, left_out)


def describe(left_out: dict[str, list[str]]) -> list[str]:
    return [
        f"{cells[0]}{f' (and {len(cells) - 1} more)' * (len(cells) > 1)} {why}"
        for why, cells in left_out.items()
    ]


def _obstacle(need: Need, wishes: Wishes, partition: str, nodes: list[Node]) -> str:
    if need.partition and partition not in need.partition.split(","):
        return f"is for the partition {need.partition}. Submit it with --partition {need.partition}."
    if 0 < wishes.nodes < need.nodes:
        return f"needs {need}. Raise --nodes."
    fitting = list(filter(need.is_met_by, nodes))
    if len(fitting) < need.nodes or not {node.name for node in fitting}.issuperset(need.nodelist):
        among = " among those that the options allow" * bool(wishes.constraint or wishes.nodelist)
        return (
            f"needs {need}, and the partition {partition} has {len(fitting) or 'none'}{among}. "
            "Change the cell, or choose another --partition."
        )
    if len(fitting) - len(faults := faults_of(fitting)) < need.nodes or faults.keys() & need.nodelist:
        return f"needs nodes that are out of service: {describe_faults(faults)}. Submit it later."
    return ""


def _request(
    needs: set[Need], wishes: Wishes, partition: str, nodes: list[Node], extra: tuple[str, ...]
) -> Request:
    # Slurm takes one figure for all nodes of a job.
    gpus, memory = max(need.gpus for need in needs), max(need.memory_mb for need in needs)
    large = [
        node for node in nodes if not node.fault and node.gpu_count() >= gpus and node.memory_mb >= memory
    ]
    kinds = {(need.constraint, need.gpu_type) for need in needs} - {("", "")}
    constraint, gpu_type = next(iter(kinds)) if len(kinds) == 1 else ("", "")
    chosen = dict.fromkeys(
        [*expand_nodes(wishes.nodelist), *(name for need in needs for name in need.nodelist)]
    )
    is_one_kind = len(kinds) < 2 and not chosen and not any(need.offered for need in needs)
    alike = [node for node in large if node.may_meet(constraint) and node.gpu_count(gpu_type) >= gpus]
    if not is_one_kind or len(alike) < max(need.nodes for need in needs):
        # Only by their names can a job get nodes of several kinds.
        constraint, gpu_type, alike = "", "", large
        chosen = _with_nodes_for(needs, chosen, large)
    count = max(wishes.nodes, len(chosen), *(need.nodes for need in needs))
    if wishes.nodes and count > wishes.nodes:
        raise UserError(f"the cells need {folded(chosen)} together. Give --nodes {count} or more.")
    if count > len(alike):
        out = f" Out of service: {describe_faults(faults_of(nodes))}." * bool(faults_of(nodes))
        raise UserError(
            f"the job would need {counted(count, 'node')}, and the partition {partition} has {len(alike)} "
            f"that fit.{out} Give fewer --nodes, or another --partition."
        )
    limits_all = all(need.memory_mb for need in needs)
    # A cell that wants more cores than a node has is better judged on the node than refused with all others.
    cores = sorted((node.cpus for node in alike), reverse=True)[count - 1]
    return Request(
        partition,
        count,
        minutes=0,
        nodelist=tuple(chosen),
        exclude=() if limits_all else tuple(node.name for node in nodes if node.memory_mb < memory),
        constraint="&".join(dict.fromkeys(filter(None, [wishes.constraint, constraint]))),
        cores=min(max(need.cores for need in needs), cores, *(n.cpus for n in alike if n.name in chosen)),
        gpus=gpus,
        gpu_type=gpu_type,
        memory_mb=memory if limits_all else 0,
        extra=extra,
    )


def _with_nodes_for(needs: set[Need], chosen: dict[str, None], large: list[Node]) -> dict[str, None]:
    chosen = dict(chosen)
    for need in sorted(needs):
        names = sorted(
            (node.name for node in large if need.is_met_by(node)), key=lambda name: name not in chosen
        )
        if len(names) < need.nodes or not set(names).issuperset(need.nodelist):
            raise UserError(
                f"no one allocation holds all cells: one needs {need}, and another needs more GPUs or memory "
                f"than such nodes have. Split the config, {JOB_FOR_EACH_RUN}."
            )
        if need.constraint or need.gpu_type or need.offered:
            chosen |= dict.fromkeys(names[: need.nodes])
    return chosen


def _site_resources(specs: Iterable[Spec], wishes: Wishes) -> dict[str, str]:
    """Return the account, QOS, reservation and `slurm_extra`, in which the cells must agree."""
    given = [spec.resources for spec in specs]
    found = wishes.defaults | ({"slurm_account": wishes.account} if wishes.account else {})
    for name in [*SITE_OPTIONS, "slurm_extra"]:
        values = sorted({resources[name] for resources in given if name in resources})
        if not values or (name == "slurm_account" and wishes.account):
            continue
        if len(values) > 1:
            raise UserError(
                f"one allocation has one {name}, and the cells' resources give {' and '.join(values)}. "
                f"Give all the same, {JOB_FOR_EACH_RUN}."
            )
        found[name] = f"{found.get(name, '')} {values[0]}" if name == "slurm_extra" else values[0]
    return found
