"""Starters bring a run to the nodes on which it runs.

Each is a module whose `starter` gives a process that runs a command once for each of the run's tasks.
"""

import os
from typing import BinaryIO

from trainmark.launch.multi_node import run_tasks
from trainmark.launch.node import NodeReport, local_context, run_on_node
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.starters import mpirun, srun
from trainmark.launch.supervisor import Limits, RunOutcome
from trainmark.schema.launchers import task_count
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest


def start_run(
    spec: Spec, repeat: int, log: BinaryIO, stop: StopRequest, turns: Turns | None
) -> tuple[RunOutcome, list[NodeReport]]:
    """Start a run here, or with srun or mpirun, and wait for its end."""
    limits = Limits(spec.timeout, spec.stall_timeout, spec.log_limit)
    if turns or task_count(spec) == 1:
        context, report = local_context(spec, repeat)
        run_on_node(context, report, log, limits, stop, turns=turns)
        return report.outcome, [report]
    # A local run has no job, even inside a Slurm allocation.
    job = os.environ.get("SLURM_JOB_ID", "") if spec.settings.cluster else ""
    starter = srun.starter(spec) if job and not spec.needs_mpirun else mpirun.starter(spec, job)
    return run_tasks(starter, spec, repeat, log, limits, stop)
