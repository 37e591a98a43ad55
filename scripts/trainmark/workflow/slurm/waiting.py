"""Why a job waits, and whether it can ever start."""

from contextlib import suppress

from trainmark.messages.slurm import plain_reason
from trainmark.system.node_sets import expand_nodes
from trainmark.workflow.slurm.commands import SlurmError
from trainmark.workflow.slurm.nodes import Node, describe_faults, faults_of, listed_nodes
from trainmark.workflow.squeue import SlurmJob

# Slurm gives these reasons also for nodes that are only busy or reserved, so sinfo has to tell.
_ABOUT_NODES = ("ReqNodeNotAvail", "NodeDown", "Nodes required", "Resources", "PartitionNodeLimit")


def blocked_jobs(jobs: dict[str, SlurmJob]) -> dict[str, dict[str, str]]:
    """Return the jobs that cannot start while some nodes are out of service, each with their faults."""
    waiting = {number: job for number, job in jobs.items() if job.waits}
    if any(job.required_nodes or job.reason.startswith(_ABOUT_NODES) for job in waiting.values()):
        with suppress(SlurmError):
            nodes = listed_nodes()
            if faults_of(nodes):
                return {number: found for number, job in waiting.items() if (found := _blockers(job, nodes))}
    return {}


def _blockers(job: SlurmJob, nodes: list[Node]) -> dict[str, str]:
    faults = faults_of(nodes)
    if required := {name: faults[name] for name in expand_nodes(job.required_nodes) if name in faults}:
        return required
    gpu_type, gpus = job.gpus_per_node
    partitions, excluded = job.partition.split(","), set(expand_nodes(job.excluded_nodes))
    fitting = [
        node
        for node in nodes
        if node.partition in partitions and node.name not in excluded
        if node.may_meet(job.constraint) and node.gpu_count(gpu_type) >= gpus
    ]
    return (
        faults_of(fitting) if len({node.name for node in fitting if not node.fault}) < job.node_count else {}
    )


def why_it_waits(job: SlurmJob, blockers: dict[str, str] | None) -> str:
    if blockers:
        return f"it needs nodes that are out of service: {describe_faults(blockers)}"
    return plain_reason(job.reason) + (f"; Slurm expects it to start at {job.start}" if job.start else "")
