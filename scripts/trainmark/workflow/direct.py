"""Executes the jobs of a scheduler without Snakemake: one after the other, or side by side in a pool."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from trainmark import horovod
from trainmark.launch import machine_lock
from trainmark.launch.spawners import PARENTS, can_fork
from trainmark.launch.spawners.parents import warm_parents
from trainmark.launch.warm_runner import WARM_RUNNER
from trainmark.launch.warm_runner.server import warm_runner
from trainmark.messages.errors import UserError
from trainmark.plan.build import make_plan
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.files import SCRATCH
from trainmark.schema.plan import Plan
from trainmark.schema.pool import Pool
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.store.jobs import write_members
from trainmark.system.terminal import PROGRESS
from trainmark.workflow.budget_clock import budget_clock
from trainmark.workflow.pool.dispatch import Dispatcher, Watcher
from trainmark.workflow.rounds import Rounds
from trainmark.workflow.rounds.scheduler import Scheduler
from trainmark.workloads import workload_of

_PYTHON = (sys.executable, "-P", "-m")
# By its number, since `sys.stderr` may have been replaced by an object that is no file.
_STDERR = 2


def measure(config: Path, overrides: Mapping[str, str] | None = None, rerun: str = "") -> Plan:
    """Run what is due of a config, in the working directory, and return the plan to report on."""
    plan = make_plan(config, overrides or {}, store=(store := Store()))
    execute(Rounds(plan, store, rerun))
    return plan


def execute(
    scheduler: Scheduler,
    deadline: float = math.inf,
    pool: Pool | None = None,
    jobs: int | None = None,
    watcher: Watcher | None = None,
) -> None:
    """Run round after round, until the scheduler wants no more.

    When `budget_clock.now()` reaches the deadline, the jobs that run are ended, and no other is started.
    In a pool, at most `jobs` run at once, and the end of its allocation raises `Stopped`.
    """
    invocation = os.urandom(4).hex()
    dispatcher = pool and Dispatcher(pool, invocation, jobs, watcher, deadline)
    with ExitStack() as held:
        held.callback(shutil.rmtree, SCRATCH / invocation, ignore_errors=True)
        while True:
            scheduler.prepare(due := scheduler.next_round())
            provide_for_all(due)
            if dispatcher:
                dispatcher.run(due)
            else:
                _keep_warm(due, scheduler.is_open_ended, held)
                for job in due:
                    if budget_clock.now() < deadline:
                        run_job(job, invocation, deadline)
            if not (due and scheduler.is_open_ended):
                return


def _keep_warm(jobs: list[Job], may_be_more: bool, held: ExitStack) -> None:
    if PARENTS not in os.environ and any(can_fork(run.spec) for job in jobs for run in job):
        held.enter_context(warm_parents())
    if WARM_RUNNER not in os.environ and (len(jobs) > 2 or may_be_more):
        held.enter_context(warm_runner())


def provide_for_all(jobs: list[Job]) -> None:
    for run in {(run.spec.cell, run.folder): run for job in jobs for run in job}.values():
        provide_for(run.spec, run.folder)


def provide_for(spec: Spec, folder: str) -> None:
    """Build Horovod and fetch the data set, if the cell needs them and the user's cache lacks them."""
    if spec.uses_horovod and horovod.for_run(spec).needs_build:
        _provide(folder, "horovod", spec.cell)
    if dataset := workload_of(spec).dataset_to_fetch:
        _fetch(dataset)


@cache
def _fetch(dataset: str) -> None:
    """Fetch a data set, or verify its files, once for all runs."""
    _provide(".", dataset)


def _provide(folder: str, *arguments: str) -> None:
    if subprocess.call([*_PYTHON, "trainmark.prepare", *arguments], cwd=folder, stdout=_STDERR):
        raise UserError(f"{arguments[0]} could not be prepared. Fix the error above, and run again.")


def run_job(job: Job, invocation: str, deadline: float) -> None:
    """Start the runner of one job, and wait until it has ended or the deadline has come."""
    first, store = job[0].member, Store(Path(job[0].folder))
    write_members(store, invocation, [run.member for run in job])
    command = [*_PYTHON, "trainmark.launch", first.cell, str(first.repeat), invocation]
    # As under Snakemake, a runner's stdout has what the user must see, and stderr is its log.
    env = os.environ | {PROGRESS: "lines", machine_lock.VARIABLE: ""}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with (
            # Taken here and not by the runner, since the wait for it is no part of any budget.
            machine_lock.lock_for_a_runner(budget_clock.stopped) as lock,
            subprocess.Popen(
                command, cwd=first.folder, env=env, stdout=_STDERR, stderr=log, pass_fds=lock
            ) as runner,
        ):
            try:
                runner.wait(None if deadline == math.inf else deadline - budget_clock.now())
            except subprocess.TimeoutExpired:
                return
            finally:
                runner.terminate()
                runner.wait()  # which the `with` leaves out after Ctrl-C
                shutil.rmtree(store.root / SCRATCH / invocation, ignore_errors=True)
        if store.read_run(first.cell, first.repeat) is None:
            log.seek(0)
            raise UserError(f"a run could not be started.\n{log.read().strip()}")
