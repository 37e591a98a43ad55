"""Starters bring a run to the nodes on which it runs, and wait for its end.

Each is a module with a function `start`.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from trainmark.launch.node import NodeReport
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema.launchers import task_count
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest

Starter = Callable[[Spec, int, BinaryIO, Limits, StopRequest], tuple[Outcome, list[NodeReport]]]


def starter_for(spec: Spec) -> Starter:
    if task_count(spec) == 1:
        name = "local"
    else:
        name = "srun" if slurm_job(spec) and not spec.needs_mpirun else "mpirun"
    start: Starter = import_module(f"{__name__}.{name}").start
    return start


def slurm_job(spec: Spec) -> str:
    """Return the id of the run's Slurm job. A local run has none, even inside a Slurm allocation."""
    return os.environ.get("SLURM_JOB_ID", "") if spec.settings.cluster else ""
