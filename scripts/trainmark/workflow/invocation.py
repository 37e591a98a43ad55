"""One start of the workflow: what is due, and what happens before and after its jobs.

Results are not Snakemake outputs, because it deletes those when it reruns a job. Its jobs make markers in a
scratch folder that lives as long as this invocation, and only for the runs that are due.

A cluster's node reads the Snakefile again. It plans nothing, and knows its run from spec.json alone.
"""

import atexit
import secrets
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from trainmark import store
from trainmark.plan.availability import dataset_to_fetch
from trainmark.plan.build import plan_config, read_config
from trainmark.plan.grid import MAX_RUNS
from trainmark.plan.schedule import cells_to_rerun, due_runs, matching
from trainmark.schema import files
from trainmark.schema.errors import UserError
from trainmark.schema.handover import Conclusion, Plan
from trainmark.schema.spec import Spec
from trainmark.system import horovod
from trainmark.system.account import complete_account
from trainmark.system.terminal import exit_on_user_error, tolerate_any_terminal
from trainmark.workflow import cluster, freshness, owner
from trainmark.workflow.options import read_options, read_target, refuse_no_hooks, wants_the_whole_graph
from trainmark.workflow.resources import resource_functions
from trainmark.workflow.scheduler import prepare_scheduler


class Invocation:
    run_marker = str(files.SCRATCH / "{invocation}" / "{cell}" / "r{repeat}.done")

    def __init__(self, workflow: Any) -> None:
        complete_account()
        self._workflow = workflow
        self.id = secrets.token_hex(4)
        self.scratch = files.SCRATCH / self.id
        self.plan_file = self.scratch / Plan.name
        self.horovod_marker = str(self.scratch / "horovod" / "{cell}.built")
        self.dataset_marker = str(self.scratch / "{dataset}.fetched")
        self.adopted_marker = str(self.scratch / "{cell}" / "r{repeat}.adopted")
        self.before_all_runs = MAX_RUNS + 1
        named: list[str] = []
        if not workflow.remote_exec:
            with exit_on_user_error():
                files.check_writable()
                self._options = read_options(workflow)
                self._source, self._config = read_config(self._options.config_file, self._options.overrides)
            levels = [self._config.defaults, *(x for b in self._config.benchmarks for x in (b, *b.cases))]
            named = [name for level in levels for name in level.resources]
        self.resources = resource_functions(workflow, named, self._spec_of)

    @cached_property
    def _due(self) -> dict[tuple[str, int], tuple[Spec, int]]:
        """With each run's priority. Settled late: Snakemake knows its executor only after the Snakefile."""
        with exit_on_user_error():
            refuse_no_hooks(self._workflow)
            self._plan = plan = plan_config(self._source, self._config, where := read_target(self._workflow))
            if "conformance" in self._workflow.dag_settings.targets:
                chosen = matching(plan.conformance, self._options.rerun or "*")
                plan.checking = [entry.benchmark for entry in chosen]
                plan = plan.model_copy(update={"entries": chosen})
            self._rerun = cells_to_rerun(plan, "*" if self._plan.checking else self._options.rerun)
            for entry in plan.entries:
                if entry.cell in self._rerun:
                    entry.changes = []
            due = due_runs(plan, self._rerun)
            self._queued = cluster.queued_runs() if where.is_cluster else {}
            if busy := sorted(job for (cell, _), job in self._queued.items() if cell in self._rerun):
                raise UserError(
                    f"the jobs {', '.join(busy)} still work on these cells. Wait, or scancel them."
                )
            atexit.register(shutil.rmtree, self.scratch.absolute(), ignore_errors=True)
            self._plan.write(self.scratch)
            owner.announce()
        return {(run.spec.cell, run.repeat): (run.spec, len(due) - i) for i, run in enumerate(due)}

    @cached_property
    def _specs(self) -> dict[str, Spec]:
        return {cell: spec for (cell, _), (spec, _) in self._due.items()}

    def _spec_of(self, cell: str) -> Spec:
        return store.read_spec(cell) if self._workflow.remote_exec else self._specs[cell]

    def targets(self, _wildcards: Any) -> list[Path]:
        return [self._target]

    @cached_property
    def _target(self) -> Path:
        if (
            self._due
            or wants_the_whole_graph(self._workflow)
            or not (summary := freshness.current_summary(self._plan))
        ):
            return files.INDEX_HTML
        _print_at_exit(summary, sys.stderr)  # stdout may be what --dag or --summary prints
        return freshness.STAMP  # exists, and no rule makes it: there is nothing to be done

    def due_markers(self, _wildcards: Any) -> list[str]:
        return [
            (self.adopted_marker if (cell, repeat) in self._queued else self.run_marker).format(
                invocation=self.id, cell=cell, repeat=repeat
            )
            for cell, repeat in self._due
        ]

    def prerequisites(self, wildcards: Any) -> list[str]:
        if self._workflow.remote_exec:
            return []
        spec, markers = self._specs[wildcards.cell], []
        if spec.uses_horovod and (wanted := horovod.for_run(spec)).needs_build:
            markers.append(self.horovod_marker.format(cell=self._builders.setdefault(wanted, spec.cell)))
        if dataset := dataset_to_fetch(spec.settings):
            markers.append(self.dataset_marker.format(dataset=dataset))
        return markers

    @cached_property
    def _builders(self) -> dict[horovod.Horovod, str]:
        """For each build, the first cell that asked for it."""
        return {}

    def priority(self, wildcards: Any) -> int:
        return 0 if self._workflow.remote_exec else self._due[wildcards.cell, int(wildcards.repeat)][1]

    def start(self) -> None:
        """Snakemake calls this once it holds the lock, and never in a dry run."""
        prepare_scheduler(self._workflow)
        self._outside_files = freshness.outside_files(self._plan)
        if self._workflow.non_local_exec:
            cluster.record_job_errors(self._workflow, self.id)
            # Or the node would parse the config as it is by then.
            self._workflow.config_settings.configfiles = []
        with exit_on_user_error():
            files.JOB_LOGS.mkdir(exist_ok=True)  # a scheduler makes no folder for its output
            for spec in self._specs.values():
                if spec.cell in self._rerun:
                    store.archive_runs(spec.cell)
                store.write_spec(spec)
            if not all(entry.skip_reason for entry in self._plan.entries):
                self._plan.model_copy(update={"checking": []}).write(files.STORED_PLAN.parent)

    def finish(self) -> None:
        """Renders the report if a failed job has kept its rules from running, and sets the exit status."""
        with exit_on_user_error():
            if not ((self.scratch / Conclusion.name).exists() and files.INDEX_HTML.exists()):
                _render(self.scratch)
            conclusion = Conclusion.read(self.scratch)
            if conclusion.passed:
                freshness.stamp_report(self._plan, conclusion.text, self._outside_files)
        _print_at_exit(conclusion.text, sys.stdout)
        if not conclusion.passed:
            raise SystemExit(1)


def _print_at_exit(summary: str, stream: TextIO) -> None:
    """Last of all, below Snakemake's own closing lines."""
    tolerate_any_terminal()
    atexit.register(print, f"\n{summary}\nReport: {files.INDEX_HTML.absolute()}", file=stream)


def _render(scratch: Path) -> None:
    for stage in ("extract", "analysis", "report"):
        if subprocess.call([sys.executable, "-P", "-m", f"trainmark.{stage}", scratch]):
            raise UserError(
                "the report could not be written. The results are safe; mend the above, and run again."
            )
