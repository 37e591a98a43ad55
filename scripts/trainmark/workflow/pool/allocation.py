"""What Slurm says of the allocation that this process is in."""

import re
from dataclasses import replace

from trainmark.launch.remote import srun
from trainmark.messages.errors import UserError
from trainmark.schema.pool import Host, Pool, Reach
from trainmark.system.node_sets import expand_nodes
from trainmark.workflow.slurm.nodes import GRES_GPUS

_TO_RUN_HERE = "To run on this machine alone: unset SLURM_JOB_ID"


def read_allocation(job: str) -> Pool:
    """Return its nodes, which have yet to be surveyed."""
    answer = srun.ask("scontrol", "--details", "show", "job", job)
    if answer.returncode:
        cause = (answer.stderr.strip().splitlines() or ["no answer"])[-1]
        raise UserError(f"SLURM_JOB_ID is {job}, and Slurm tells nothing of it ({cause}). {_TO_RUN_HERE}")
    pool = allocation_from(answer.stdout, job)
    listing = srun.ask("sinfo", "--all", "--Node", "--noheader", "--format=%N %P %G %f")
    if listing.returncode:
        raise UserError(f"sinfo fails ({listing.stderr.strip()}). Run again when Slurm answers.")
    return with_node_facts(pool, listing.stdout)


def allocation_from(details: str, job: str) -> Pool:
    # The number of an array also lists its other jobs.
    own = next(
        (each for each in re.split(r"(?m)^(?=JobId=)", details) if each.startswith(f"JobId={job} ")), ""
    )
    state, partition, nodes = (
        found[1] if (found := re.search(rf"(?m)^ +{key}=(\S*)", own)) else ""
        for key in ("JobState", "Partition", "NodeList")
    )
    if state not in ("RUNNING", "CONFIGURING"):
        raise UserError(f"SLURM_JOB_ID is {job}, and that job is {state.lower() or 'gone'}. {_TO_RUN_HERE}")
    hosts = {name: Host(name) for name in expand_nodes(nodes)}
    for names, gres in re.findall(r"(?m)^ +Nodes=(\S+) .*\bGRES=(\S*)", own):
        gpus = [(kind, int(count)) for kind, count in GRES_GPUS.findall(gres) if int(count)]
        types, count = tuple(kind for kind, _ in gpus), sum(count for _, count in gpus)
        hosts |= {name: Host(name, gpu_types=types, gres_gpus=count) for name in expand_nodes(names)}
    return Pool(Reach.SRUN, tuple(hosts.values()), job=job, partition=partition)


def with_node_facts(pool: Pool, listing: str) -> Pool:
    rows = {row[0]: row for line in listing.splitlines() if len(row := line.split(" ", 3)) == 4}
    hosts = [
        replace(host, features=tuple(own[3].split(",")), has_gres_gpus=bool(GRES_GPUS.search(own[2])))
        if (own := rows.get(host.name))
        else host
        for host in pool.hosts
    ]
    return replace(pool, hosts=tuple(hosts), is_default_partition=f" {pool.partition}* " in listing)


def silent_nodes() -> set[str]:
    """Return the nodes that Slurm takes for down, or that have not answered it lately."""
    listing = srun.ask("sinfo", "--all", "--Node", "--noheader", "--format=%N %T").stdout
    return set(re.findall(r"(?m)^(\S+) (?:down|\S*\*)", listing))
