"""One start of the workflow: what is due, and what happens before and after its jobs.

Results are not Snakemake outputs, because it deletes those when it reruns a job. Its jobs make markers in a
scratch folder that lives as long as this invocation, and only for the runs that are due.

In a pool, the runs are no jobs of Snakemake, which knows nothing of nodes and would need a thread of --cores
for each. They are made as soon as it holds its lock, so that none of its own jobs works beside them.

A cluster's node reads the Snakefile again. It plans nothing, and knows its run from spec.json alone.
"""

import atexit
import gc
import logging
import math
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from trainmark import horovod
from trainmark.launch.spawners import can_fork
from trainmark.launch.spawners.parents import warm_parents
from trainmark.launch.warm_runner.server import warm_runner
from trainmark.messages.errors import UserError, counted
from trainmark.plan.build import plan_config
from trainmark.plan.grid import MAX_RUNS
from trainmark.plan.schedule.due import RunKey
from trainmark.plan.schedule.jobs import Job
from trainmark.plan.target import Cluster, PoolTarget
from trainmark.schema import files
from trainmark.schema.pool import Pool
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.store.jobs import read_members, write_members
from trainmark.store.ownership import refuse_foreign
from trainmark.store.reports import check_room_for_report, withdraw_report
from trainmark.store.tables.csv_reader import check_size
from trainmark.system.account import ensure_user_and_home
from trainmark.system.folders import check_writable
from trainmark.system.printable import printable
from trainmark.system.processes.garbage_collector import without_garbage_collection
from trainmark.system.terminal import exit_on_user_error, replace_unencodable_output, to_stderr
from trainmark.workflow import cluster, direct, freshness, options, owner, snakemake_internals
from trainmark.workflow.pool.dispatch import Dispatcher, Stopped
from trainmark.workflow.resources import resource_functions
from trainmark.workflow.rounds import Rounds
from trainmark.workflow.scratch import Conclusion, Scratch
from trainmark.workflow.signals import handle_signals
from trainmark.workloads import workload_of

if TYPE_CHECKING:
    from trainmark.workflow.progress import Progress

# Fewer would gain little from it.
_JOBS_FOR_A_WARM_RUNNER = 10


@dataclass
class _Work:
    """The rounds that the scheduler has handed out so far, as Snakemake's jobs."""

    rounds: Rounds
    # The runs that an earlier invocation left in Slurm's queue, each with the number of its job.
    queued: dict[RunKey, str]
    pool: Pool | None = None
    # What the rule `all` asks for.
    target: Path = files.INDEX_HTML
    # The jobs of each round, in their order. A job is known by the first of its runs.
    jobs: list[dict[RunKey, Job]] = field(default_factory=list)
    priorities: dict[RunKey, int] = field(default_factory=dict)

    def add_round(self) -> None:
        """Ask the scheduler for a round. A run that is queued already gets a job that only waits for it."""
        jobs: list[Job] = []
        for job in self.rounds.next_round():
            jobs += [[run] for run in job if run.key in self.queued]
            rest = [run for run in job if run.key not in self.queued]
            jobs += [rest] if any(not run.is_partner for run in rest) else []
        self.jobs.append({job[0].key: job for job in jobs})
        self.priorities |= {job[0].key: len(jobs) - place for place, job in enumerate(jobs)}


class Invocation:
    """What the Snakefile and the rules ask for: names of markers, input functions and resources."""

    run_marker = str(files.SCRATCH / "{invocation}" / "{cell}" / "r{repeat}.done")
    before_all_runs = MAX_RUNS + 1

    def __init__(
        self, workflow: Any, config: Mapping[str, Any], logger: logging.Logger, is_module: bool
    ) -> None:
        snakemake_internals.mend_slurm_plugins()
        gc.freeze()  # searching Snakemake's modules for garbage would add half a second to every start
        ensure_user_and_home()
        self._workflow, self._logger, self._store = workflow, logger, Store()
        self._is_module = is_module
        # Snakemake reads the Snakefile again on a cluster's node, and for a `run:` rule.
        self._is_one_job = workflow.remote_exec or workflow.subprocess_exec
        self.config = config
        self._checks_conformance = False
        self._work: _Work | None = None
        # For each Horovod build, the first cell that asked for it.
        self._builders: dict[horovod.Horovod, str] = {}
        self._held = ExitStack()
        self._progress: Progress | None = None
        self.id = secrets.token_hex(4)
        self._scratch = Scratch(folder := files.SCRATCH / self.id)
        self.horovod_marker = str(folder / "horovod" / "{cell}.built")
        self.dataset_marker = str(folder / "{dataset}.fetched")
        self.round_marker = str(folder / "round{number}.ended")
        self.adopted_marker = str(folder / "{cell}" / "r{repeat}.adopted")
        self.checked_marker = str(folder / "reports.checked")
        named: list[str] = []
        if not self._is_one_job:
            with exit_on_user_error():
                check_writable()
                self._options = options.read_options(workflow, config, is_module)
            checked = self._options.config
            levels: list[Any] = [checked.defaults, *(x for b in checked.benchmarks for x in (b, *b.cases))]
            named = [name for level in levels for name in level.resources]
        self.resources = resource_functions(workflow, named, self._specs_of)

    def plan(self) -> _Work:
        """Plan at the first call. Snakemake knows its executor only when it asks a rule for its inputs."""
        if self._work is None:
            with exit_on_user_error(), without_garbage_collection():
                self._work = self._find_work()
                atexit.register(shutil.rmtree, self._scratch.folder.absolute(), ignore_errors=True)
                self._scratch.create()
                owner.announce(self._work.rounds.plan)
            self._set_up_snakemake()
        return self._work

    def _find_work(self) -> _Work:
        workflow, asked = self._workflow, self._options
        options.refuse_no_hooks(workflow)
        target = options.read_target(workflow, asked.config)
        plan = plan_config(asked.source, asked.config, target, self._store)
        plan.command = asked.command
        refuse_foreign([files.STORED_PLAN])
        check_room_for_report(self._store, plan)
        if plan.baseline:
            check_size(plan.baseline)
        rounds = Rounds(plan, self._store, asked.rerun, self._checks_conformance)
        if isinstance(target, PoolTarget):
            work = _Work(rounds, {}, target.pool)
            if not workflow.dryrun and workflow.execution_settings:
                owner.clear_lock_of_ended_job()
        elif isinstance(target, Cluster):
            work = _Work(rounds, cluster.left_in_queue(options.uses_slurm_plugin(workflow)))
        else:
            work = _Work(rounds, {})
        if busy := sorted(job for (cell, _), job in work.queued.items() if cell in rounds.rerun):
            raise UserError(f"the jobs {', '.join(busy)} still work on these cells. Wait, or scancel them.")
        work.add_round()
        may_be_current = not (work.jobs[0] or self._store.moved or options.wants_the_whole_graph(workflow))
        if may_be_current and (summary := freshness.current_summary(plan)):
            _print_at_exit(summary, sys.stderr)  # stdout may be what --dag or --summary prints
            work.target = freshness.STAMP  # exists, and no rule makes it: there is nothing to be done
        return work

    def _set_up_snakemake(self) -> None:
        """Change its settings, which it reads once it has built the graph of jobs."""
        workflow = self._workflow
        if workflow.execution_settings:  # which `--dag` and its like have none of
            workflow.execution_settings.keep_going = True  # one bad run must not hold up the others
            if workflow.local_exec:  # or it would wake every second, beside the run that is being timed
                workflow.scheduling_settings.max_jobs_per_timespan = None
        snakemake_internals.give_default_resource(workflow, "machine", 1)  # none runs beside a timed run
        snakemake_internals.add_hooks(workflow, self._start, self._finish)

    def _specs_of(self, wildcards: Any) -> list[Spec]:
        first = wildcards.cell, int(wildcards.repeat)
        if self._is_one_job:
            return [self._store.read_spec(each.cell) for each in read_members(wildcards.invocation, *first)]
        return next([run.spec for run in jobs[first]] for jobs in self.plan().jobs if first in jobs)

    def targets(self, _wildcards: Any) -> list[Path]:
        return [files.INDEX_HTML if self._is_one_job else self.plan().target]

    def conformance_targets(self, wildcards: Any) -> list[Path]:
        """Plan the checks in the place of the benchmarks. Snakemake asks only if that rule was named."""
        if self._work and not self._checks_conformance:
            with exit_on_user_error():
                raise UserError("the rule conformance runs in the place of the benchmarks. Name it alone.")
        self._checks_conformance = True
        return self.targets(wildcards)

    def plan_file(self, _wildcards: Any) -> str:
        if not self._is_one_job:
            self.plan()
        return str(self._scratch.plan_path)

    def plots_to_show(self, report: Callable[..., str], _wildcards: Any) -> list[str]:
        """Return the plots' folder, as an input that `snakemake --report` shows.

        It is no output, because Snakemake would delete it with the user's files in it.
        """
        if self._is_one_job or not options.wants_snakemakes_report():
            return []
        self.plan()
        files.PLOTS.mkdir(parents=True, exist_ok=True)
        return [report(str(files.PLOTS), patterns=["{name}.svg"], category="Plots")]

    def all_runs(self, checkpoints: Any, _wildcards: Any) -> list[str]:
        """Return the markers that the report waits for. Snakemake asks again whenever a round has ended."""
        if self._is_one_job:
            return []
        work = self.plan()
        if work.pool:  # a dry run lists them all the same
            return self._markers(0) if self._workflow.dryrun else []
        if not (work.rounds.is_open_ended and work.jobs[0]):
            return self._markers(0)
        number = 0
        while work.jobs[number]:
            checkpoints.end_round.get(number=number)  # raises, until it has
            number += 1
            if number == len(work.jobs):
                with exit_on_user_error():
                    work.add_round()
                    self._prepare(work.jobs[number])
        return [self.round_marker.format(number=number - 1)]

    def runs_of_round(self, wildcards: Any) -> list[str]:
        return self._markers(int(wildcards.number))

    def _markers(self, number: int) -> list[str]:
        return [
            (self.adopted_marker if (cell, repeat) in self.plan().queued else self.run_marker).format(
                invocation=self.id, cell=cell, repeat=repeat
            )
            for cell, repeat in self.plan().jobs[number]
        ]

    def prerequisites(self, wildcards: Any) -> list[str]:
        markers = []
        for spec in [] if self._is_one_job else self._specs_of(wildcards):
            if spec.uses_horovod and (wanted := horovod.for_run(spec)).needs_build:
                markers.append(self.horovod_marker.format(cell=self._builders.setdefault(wanted, spec.cell)))
            if dataset := workload_of(spec).dataset_to_fetch:
                markers.append(self.dataset_marker.format(dataset=dataset))
        return markers

    def partners(self, wildcards: Any) -> str:
        others = len(self._specs_of(wildcards)) - 1
        return f", in turns with {counted(others, 'partner')}" if others else ""

    def priority(self, wildcards: Any) -> int:
        return self._work.priorities.get((wildcards.cell, int(wildcards.repeat)), 0) if self._work else 0

    def _prepare(self, by_first_run: dict[RunKey, Job]) -> None:
        rounds, jobs = self.plan().rounds, list(by_first_run.values())
        owner.announce(rounds.plan)
        if self._progress:
            self._progress.expect(rounds.plan, jobs)
        rounds.prepare(jobs)
        self._scratch.write_plan(rounds.plan)
        for job in jobs:
            if len(job) > 1:
                write_members(self._store, self.id, [run.member for run in job])

    def _start(self) -> None:
        """Prepare the first round. Snakemake calls this once it holds the lock, and never in a dry run."""
        workflow, work = self._workflow, self.plan()
        handle_signals(workflow.local_exec)
        if work.rounds.is_open_ended:  # the report's verdict still counts a run that failed
            snakemake_internals.go_on_after_failure(
                workflow, lambda job: hasattr(job.wildcards, "repeat") and self.id in str(job.output)
            )
        if workflow.local_exec:
            snakemake_internals.select_jobs_greedily(workflow)
        else:
            self._watch_cluster()
        if options.wants_our_progress(workflow):
            from trainmark.workflow.progress import Progress  # a start with nothing to do need not import it

            self._progress = self._held.enter_context(closing(Progress(self._store)))
            # A logger plugin would hear the events in a thread, when the next run is already being timed.
            self._logger.addHandler(self._progress)
        with exit_on_user_error():
            files.JOB_LOGS.mkdir(exist_ok=True)  # a scheduler makes no folder for its output
            self._prepare(work.jobs[0])
            if work.pool:
                self._run_in_pool(work, work.pool)
                return
            runs = (run for job in work.jobs[0].values() for run in job)
            if workflow.local_exec and any(can_fork(run.spec) for run in runs):
                self._held.enter_context(warm_parents())
            has_trials = work.jobs[0] and any(planned.fastest for planned in work.rounds.plan.cells)
            if workflow.local_exec and (has_trials or len(work.jobs[0]) >= _JOBS_FOR_A_WARM_RUNNER):
                self._held.enter_context(warm_runner())

    def _run_in_pool(self, work: _Work, pool: Pool) -> None:
        dispatcher = Dispatcher(pool, self.id, None, self._progress, math.inf)
        try:
            while jobs := list(work.jobs[-1].values()):
                direct.provide_for_all(jobs)
                dispatcher.run(jobs)
                if not work.rounds.is_open_ended:
                    break
                work.add_round()
                self._prepare(work.jobs[-1])
        except Stopped as stopped:
            # The report inherits this, and so has the seconds between Slurm's SIGTERM and its SIGKILL.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            to_stderr(f"trainmark: {stopped}")
            self._finish(has_failed=True)
            raise SystemExit(2) from None
        except KeyboardInterrupt:
            self._held.close()
            to_stderr("trainmark: interrupted. Run again to resume.")
            raise SystemExit(1) from None

    def _watch_cluster(self) -> None:
        self._logger.addHandler(cluster.JobErrors(self._store, self.id))
        cluster.watch_jobs(self._workflow, self.plan().rounds.plan, self.id)
        if not self._is_module:  # or the node would parse the config as it is by then
            self._workflow.config_settings.configfiles = []

    def _finish(self, has_failed: bool) -> None:
        """Render the report if a failed job has kept its rule from running, and set the exit status."""
        plan = self.plan().rounds.plan
        with exit_on_user_error():
            self._held.close()
            of_the_rule = self._scratch.read_conclusion() if files.INDEX_HTML.exists() else None
            summary, exit_status = of_the_rule or self._render()
            if not exit_status:
                freshness.stamp_report(plan, summary, self._scratch.folder)
        _print_at_exit(summary, sys.stdout)
        if exit_status:
            raise SystemExit(exit_status)
        if has_failed and not of_the_rule and plan.gate:
            raise SystemExit(2)  # Snakemake would exit with 1, which from a gate means "slower"

    def _render(self) -> Conclusion:
        command = [sys.executable, "-P", "-m", "trainmark.workflow.jobs.report", str(self._scratch.folder)]
        if subprocess.call(command) == 0 and (conclusion := self._scratch.read_conclusion()):
            return conclusion
        withdraw_report(self._store)
        raise UserError(
            "the report could not be written. The results are safe; fix the above, and run again."
        )


_INVOCATIONS: dict[int, Invocation] = {}


def invocation_of(
    workflow: Any, config: Mapping[str, Any], logger: logging.Logger, is_module: bool
) -> Invocation:
    """Return the workflow's one invocation, although each `use rule` reads a module's Snakefile again."""
    if id(workflow) not in _INVOCATIONS:
        _INVOCATIONS[id(workflow)] = Invocation(workflow, config, logger, is_module)
    if is_module and _INVOCATIONS[id(workflow)].config != config:
        with exit_on_user_error():
            raise UserError("a workflow can include the module once. Put all benchmarks into one config.")
    return _INVOCATIONS[id(workflow)]


def _print_at_exit(summary: str, stream: TextIO) -> None:
    """Print the summary last of all, below Snakemake's own closing lines."""
    replace_unencodable_output()
    atexit.register(print, printable(f"\n{summary}\nReport: {files.INDEX_HTML.absolute()}"), file=stream)
