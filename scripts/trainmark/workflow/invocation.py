"""One start of the workflow: what is due, and what happens before and after its jobs.

Results are not Snakemake outputs, because it deletes those when it reruns a job. Its jobs make markers in a
scratch folder that lives as long as this invocation, and only for the runs that are due.

A cluster's node reads the Snakefile again. It plans nothing, and knows its run from spec.json alone.
"""

import atexit
import gc
import secrets
import shutil
import subprocess
import sys
from collections.abc import Callable, Container, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from trainmark import horovod
from trainmark.analysis.result import Conclusion
from trainmark.launch.spawners import can_fork
from trainmark.launch.spawners.parents import warm_parents
from trainmark.messages.errors import UserError, counted
from trainmark.plan.availability import dataset_to_fetch
from trainmark.plan.build import plan_config
from trainmark.plan.grid import MAX_RUNS
from trainmark.plan.schedule.jobs import Job
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.plan.target import Cluster
from trainmark.schema import files
from trainmark.schema.extraction import Extraction
from trainmark.schema.job import Member
from trainmark.schema.plan import Plan
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.store.jobs import read_members, write_members
from trainmark.store.ownership import refuse_foreign
from trainmark.store.reports import check_room_for_report, withdraw_report
from trainmark.store.scratch import put, scratch_file, take
from trainmark.store.tables.csv_reader import check_size
from trainmark.system.account import complete_account
from trainmark.system.folders import check_writable
from trainmark.system.printable import printable
from trainmark.system.terminal import exit_on_user_error, tolerate_any_terminal
from trainmark.workflow import cluster, freshness, owner
from trainmark.workflow.options import (
    read_options,
    read_target,
    refuse_no_hooks,
    wants_snakemakes_report,
    wants_the_whole_graph,
)
from trainmark.workflow.progress import Progress
from trainmark.workflow.resources import resource_functions
from trainmark.workflow.rounds import Rounds
from trainmark.workflow.snakemake_internals import (
    add_hooks,
    give_default_resource,
    go_on_after_failure,
    hear_events,
    is_module,
    on_job_error,
    prepare_scheduler,
    uses_slurm_plugin,
    wants_our_progress,
    watch_active_jobs,
)

Leader = tuple[str, int]


@dataclass(frozen=True)
class _Work:
    rounds: Rounds
    # The Slurm jobs that an earlier invocation left, by their runs.
    queued: dict[tuple[str, int], str]
    # The jobs of each round so far, in their order. A job is known by the first of its runs.
    jobs: list[dict[Leader, Job]]
    target: Path


class Invocation:
    run_marker = str(files.SCRATCH / "{invocation}" / "{cell}" / "r{repeat}.done")
    before_all_runs = MAX_RUNS + 1

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        gc.freeze()  # searching Snakemake's modules for garbage would add half a second to every start
        complete_account()
        self._workflow, self._store, self._is_module = workflow, Store(), is_module(workflow)
        # Snakemake reads the Snakefile again on a cluster's node, and for a `run:` rule.
        self._is_one_job = workflow.remote_exec or workflow.subprocess_exec
        self.config = config
        self._work: _Work | None = None
        # For each Horovod build, the first cell that asked for it.
        self._builders: dict[horovod.Horovod, str] = {}
        self._held = ExitStack()
        self._priorities: dict[Leader, int] = {}
        self._progress: Progress | None = None
        self.id = secrets.token_hex(4)
        self.scratch = files.SCRATCH / self.id
        self.extraction_file = str(scratch_file(self.scratch, Extraction))
        self.horovod_marker = str(self.scratch / "horovod" / "{cell}.built")
        self.dataset_marker = str(self.scratch / "{dataset}.fetched")
        self.round_marker = str(self.scratch / "round{number}.ended")
        self.adopted_marker = str(self.scratch / "{cell}" / "r{repeat}.adopted")
        named: list[str] = []
        if not self._is_one_job:
            with exit_on_user_error():
                check_writable()
                self._options = read_options(workflow, config)
            checked = self._options.config
            levels = [checked.defaults, *(x for b in checked.benchmarks for x in (b, *b.cases))]
            named = [name for level in levels for name in level.resources]
        self.resources = resource_functions(workflow, named, self._specs_of)

    def plan(self) -> _Work:
        """Plans at the first call. Snakemake knows its executor only when it asks a rule for its inputs."""
        if self._work is None:
            with exit_on_user_error():
                self._work = self._find_work()
                atexit.register(shutil.rmtree, self.scratch.absolute(), ignore_errors=True)
                put(self.scratch, self._work.rounds.plan)
                owner.announce(self._work.rounds.plan)
            give_default_resource(self._workflow, "machine", 1)  # so that no job runs beside a timed run
            add_hooks(self._workflow, self._start, self._finish)
        return self._work

    def _find_work(self) -> _Work:
        refuse_no_hooks(self._workflow)
        options, where = self._options, read_target(self._workflow)
        plan = plan_config(options.source, options.config, where, self._store)
        plan.command = options.command
        refuse_foreign([files.STORED_PLAN])
        check_room_for_report(self._store, plan)
        if plan.baseline:
            check_size(plan.baseline)
        is_checking = options.conformance_rule in self._workflow.dag_settings.targets
        rounds = Rounds(plan, self._store, options.rerun, is_checking)
        queued = (
            cluster.left_in_queue(uses_slurm_plugin(self._workflow)) if isinstance(where, Cluster) else {}
        )
        if busy := sorted(job for (cell, _), job in queued.items() if cell in rounds.rerun):
            raise UserError(f"the jobs {', '.join(busy)} still work on these cells. Wait, or scancel them.")
        due, target = self._next_round(rounds, queued), files.INDEX_HTML
        if not (due or rounds.store.moved or wants_the_whole_graph(self._workflow)) and (
            summary := freshness.current_summary(plan)
        ):
            _print_at_exit(summary, sys.stderr)  # stdout may be what --dag or --summary prints
            target = freshness.STAMP  # exists, and no rule makes it: there is nothing to be done
        return _Work(rounds, queued, [due], target)

    def _next_round(self, rounds: Rounds, queued: Container[tuple[str, int]]) -> dict[Leader, Job]:
        jobs: list[Job] = []
        for job in rounds.next_round():
            jobs += [[run] for run in job if (run.spec.cell, run.repeat) in queued]
            rest = [run for run in job if (run.spec.cell, run.repeat) not in queued]
            jobs += [rest] if any(not run.is_partner for run in rest) else []
        by_leader = {(job[0].spec.cell, job[0].repeat): job for job in jobs}
        self._priorities |= {leader: len(jobs) - place for place, leader in enumerate(by_leader)}
        return by_leader

    def _specs_of(self, wildcards: Any) -> list[Spec]:
        leader = wildcards.cell, int(wildcards.repeat)
        if self._is_one_job:
            return [self._store.read_spec(each.cell) for each in read_members(wildcards.invocation, *leader)]
        return next([run.spec for run in jobs[leader]] for jobs in self.plan().jobs if leader in jobs)

    def targets(self, _wildcards: Any) -> list[Path]:
        return [files.INDEX_HTML if self._is_one_job else self.plan().target]

    def plan_file(self, _wildcards: Any) -> str:
        if not self._is_one_job:
            self.plan()
        return str(scratch_file(self.scratch, Plan))

    def plots_to_show(self, report: Callable[..., str], _wildcards: Any) -> list[str]:
        """The plots' folder, as an input that `snakemake --report` shows.

        It is no output, because Snakemake would delete it with the user's files in it.
        """
        if self._is_one_job or not wants_snakemakes_report():
            return []
        self.plan()
        files.PLOTS.mkdir(parents=True, exist_ok=True)
        return [report(str(files.PLOTS), patterns=["{name}.svg"], category="Plots")]

    def all_runs(self, checkpoints: Any, _wildcards: Any) -> list[str]:
        """Snakemake asks again whenever a round has ended."""
        if self._is_one_job:
            return []
        work = self.plan()
        if not (work.rounds.is_open_ended and work.jobs[0]):
            return self._markers(0)
        number = 0
        while work.jobs[number]:
            checkpoints.end_round.get(number=number)  # raises, until it has
            number += 1
            if number == len(work.jobs):
                with exit_on_user_error():
                    work.jobs.append(self._next_round(work.rounds, work.queued))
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
            if dataset := dataset_to_fetch(spec):
                markers.append(self.dataset_marker.format(dataset=dataset))
        return markers

    def partners(self, wildcards: Any) -> str:
        others = len(self._specs_of(wildcards)) - 1
        return f", in turns with {counted(others, 'partner')}" if others else ""

    def priority(self, wildcards: Any) -> int:
        return self._priorities.get((wildcards.cell, int(wildcards.repeat)), 0)

    def _prepare(self, jobs: dict[Leader, Job]) -> None:
        rounds = self.plan().rounds
        owner.announce(rounds.plan)
        if self._progress:
            self._progress.expect(rounds.plan, list(jobs.values()))
        rounds.prepare(list(jobs.values()))
        put(self.scratch, rounds.plan)
        for job in jobs.values():
            if len(job) > 1:
                write_members(
                    self._store, self.id, [Member(run.spec.cell, run.repeat, run.is_partner) for run in job]
                )

    def _start(self) -> None:
        """Snakemake calls this once it holds the lock, and never in a dry run."""
        work = self.plan()
        prepare_scheduler(self._workflow)
        if work.rounds.is_open_ended:  # the report's verdict still counts a run that failed
            go_on_after_failure(
                self._workflow, lambda job: hasattr(job.wildcards, "repeat") and self.id in str(job.output)
            )
        self._outside_files = freshness.outside_files(work.rounds.plan)
        if self._workflow.non_local_exec:
            on_job_error(self._workflow, partial(cluster.record_job_error, self._store, self.id))
            if uses_slurm_plugin(self._workflow):
                watch_active_jobs(self._workflow, cluster.OverlookedEndings().among)
            if not self._is_module:  # or the node would parse the config as it is by then
                self._workflow.config_settings.configfiles = []
        if wants_our_progress(self._workflow):
            self._progress = self._held.enter_context(closing(Progress(self._store)))
            hear_events(self._workflow, self._progress)
        with exit_on_user_error():
            files.JOB_LOGS.mkdir(exist_ok=True)  # a scheduler makes no folder for its output
            self._prepare(work.jobs[0])
            runs = (run for job in work.jobs[0].values() for run in job)
            if self._workflow.local_exec and any(can_fork(run.spec) for run in runs):
                self._held.enter_context(warm_parents())

    def _finish(self, has_failed: bool) -> None:
        """Renders the report if a failed job has kept its rules from running, and sets the exit status."""
        with exit_on_user_error():
            self._held.close()
            is_rendered = scratch_file(self.scratch, Conclusion).exists() and files.INDEX_HTML.exists()
            if not is_rendered:
                _render(self.scratch)
            conclusion = take(self.scratch, Conclusion)
            if conclusion.passed:
                note_partner_runs(self.plan().rounds.plan, self._store)
                freshness.stamp_report(self.plan().rounds.plan, conclusion.text, self._outside_files)
        _print_at_exit(conclusion.text, sys.stdout)
        if not conclusion.passed:
            raise SystemExit(conclusion.exit_status)
        if has_failed and not is_rendered and self.plan().rounds.plan.gate:
            raise SystemExit(2)  # Snakemake would exit with 1, which from a gate means "slower"


_INVOCATIONS: dict[int, Invocation] = {}


def invocation_of(workflow: Any, config: Mapping[str, Any]) -> Invocation:
    """One for a workflow, although each `use rule` statement reads a module's Snakefile again."""
    if id(workflow) not in _INVOCATIONS:
        _INVOCATIONS[id(workflow)] = Invocation(workflow, config)
    if is_module(workflow) and _INVOCATIONS[id(workflow)].config != config:
        with exit_on_user_error():
            raise UserError("a workflow can include the module once. Put all benchmarks into one config.")
    return _INVOCATIONS[id(workflow)]


def _print_at_exit(summary: str, stream: TextIO) -> None:
    """Last of all, below Snakemake's own closing lines."""
    tolerate_any_terminal()
    atexit.register(print, printable(f"\n{summary}\nReport: {files.INDEX_HTML.absolute()}"), file=stream)


def _render(scratch: Path) -> None:
    for stage in ("extract", "analysis", "report"):
        if subprocess.call([sys.executable, "-P", "-m", f"trainmark.{stage}", scratch]):
            withdraw_report(Store())
            raise UserError(
                "the report could not be written. The results are safe; fix the above, and run again."
            )
