"""Starts the processes that the workflow's rules would start, without Snakemake."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trainmark import horovod
from trainmark.messages.errors import UserError
from trainmark.plan.availability import dataset_to_fetch
from trainmark.schema.job import Member
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.store.jobs import write_members
from trainmark.system.terminal import PROGRESS
from trainmark.workflow.ab.sides import Side

_PYTHON = (sys.executable, "-P", "-m")


def prepare(side: Side, spec: Spec) -> None:
    """Build Horovod and fetch the data set, if the cell needs them."""
    if spec.uses_horovod and horovod.for_run(spec).needs_build:
        _prepare(side, "horovod", spec.cell)
    if dataset := dataset_to_fetch(spec):
        _prepare(side, dataset)


def run_job(members: list[Member], deadline: float) -> bool:
    """Run the members together, and return whether they ended in time."""
    first, store, invocation = members[0], Store(Path(members[0].folder)), "ab"
    write_members(store, invocation, members)
    command = [*_PYTHON, "trainmark.launch", first.cell, str(first.repeat), invocation]
    # As under the workflow, a runner's stdout has what the user must see, and stderr is its log.
    env = os.environ | {PROGRESS: "lines"}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(command, cwd=first.folder, env=env, stdout=sys.stderr, stderr=log) as job:
            try:
                job.wait(max(0.0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                return False
            finally:
                job.terminate()
        if store.read_run(first.cell, first.repeat) is None:
            log.seek(0)
            raise UserError(f"a run could not be started.\n{log.read().strip()}")
    return True


def _prepare(side: Side, *arguments: str) -> None:
    if subprocess.call(
        [*_PYTHON, "trainmark.prepare", *arguments], cwd=side.checkout.folder, stdout=sys.stderr
    ):
        raise UserError(f"{arguments[0]} could not be prepared. Fix the error above, and run again.")
