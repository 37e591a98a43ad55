"""Starters bring a run to the nodes on which it runs.

Each is a module whose `starter` gives a process that runs a command once for each of the run's tasks.
"""

import os
from typing import BinaryIO

from trainmark.launch.multi_node import run_tasks
from trainmark.launch.node import NodeReport, local_context, run_on_node
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.process import Process
from trainmark.launch.remote.srun import whole_nodes
from trainmark.launch.starters import mpirun, srun, ssh
from trainmark.launch.supervisor import Limits, RunOutcome
from trainmark.schema.launchers import task_count
from trainmark.schema.pool import Lease, Reach, lease_of
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest


def start_run(
    spec: Spec, repeat: int, log: BinaryIO, stop: StopRequest, turns: Turns | None
) -> tuple[RunOutcome, list[NodeReport]]:
    """Start a run here, or with srun, mpirun or ssh, and wait for its end."""
    limits, lease = Limits(spec.timeout, spec.stall_timeout, spec.log_limit), lease_of(spec)
    if turns or (task_count(spec) == 1 and not (lease and lease.reach == Reach.SSH)):
        context, report = local_context(spec, repeat)
        run_on_node(context, report, log, limits, stop, turns=turns)
        return report.outcome, [report]
    return run_tasks(_starter(spec, lease), spec, repeat, log, limits, stop)


def _starter(spec: Spec, lease: Lease | None) -> Process:
    if lease and lease.reach == Reach.SSH:
        return ssh.starter(spec, lease.hosts)
    # A local run has no job, even inside a Slurm allocation.
    job = os.environ.get("SLURM_JOB_ID", "") if spec.settings.cluster else ""
    if job and not spec.needs_mpirun:
        return srun.starter(spec, lease)
    if not lease:
        return mpirun.starter(spec, job)
    # mpirun is on the first node, and makes a step for the others.
    daemons = {"OMPI_MCA_plm_slurm_args": " ".join(whole_nodes(lease.gres_gpus[1:]))}
    return mpirun.starter(spec, job, lease.hosts).with_env(daemons)
