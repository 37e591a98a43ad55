"""A starter is a module whose `start` brings a run to where it runs, and waits for its end."""

from collections.abc import Callable
from typing import BinaryIO

from trainmark.launch.multi_node import parts, slurm_job
from trainmark.launch.node import NodeReport
from trainmark.launch.starters import local, mpirun, srun
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest

Starter = Callable[[Spec, int, BinaryIO, Limits, StopRequest], tuple[Outcome, list[NodeReport]]]


def starter_for(spec: Spec) -> Starter:
    if parts(spec) == 1:
        return local.start
    return srun.start if slurm_job(spec) and not spec.needs_mpirun else mpirun.start
