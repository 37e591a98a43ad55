"""One start of the workflow: what is due, and what happens before and after its jobs.

Results are not Snakemake outputs, because it deletes those when it reruns a job. Its jobs make markers in a
scratch folder that lives as long as this invocation, and only for the runs that are due.
"""

import atexit
import secrets
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from trainmark.common import files, horovod, store
from trainmark.common.errors import exit_on_user_error
from trainmark.common.handover import Conclusion, Plan
from trainmark.plan.availability import dataset_to_fetch
from trainmark.plan.build import make_plan
from trainmark.plan.grid import MAX_RUNS
from trainmark.plan.schedule import DueRun, cells_to_rerun, due_runs, matching
from trainmark.workflow import freshness
from trainmark.workflow.options import is_forced, read_options, refuse_no_hooks
from trainmark.workflow.scheduler import prepare_scheduler


class Invocation:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.id = secrets.token_hex(4)
        self.scratch = files.SCRATCH / self.id
        self.plan_file = self.scratch / Plan.name
        self.horovod_marker = self.scratch / "horovod.built"
        self.dataset_marker = str(self.scratch / "{dataset}.fetched")
        self.run_marker = str(self.scratch / "{cell}" / "r{repeat}.done")
        self.before_all_runs = MAX_RUNS + 1
        with exit_on_user_error():
            self._options = read_options(workflow)
            self._plan = make_plan(self._options.config_file, self._options.overrides)

    @cached_property
    def _due(self) -> list[DueRun]:
        """Settled late, as Snakemake tells its targets only after reading the Snakefile."""
        with exit_on_user_error():
            if "conformance" in self._workflow.dag_settings.targets:
                chosen = matching(self._plan.conformance, self._options.rerun or "*")
                self._plan.checking = [entry.benchmark for entry in chosen]
                self._rerun = {entry.cell for entry in chosen}
                due = due_runs(self._plan.model_copy(update={"entries": chosen}), self._rerun)
            else:
                self._rerun = cells_to_rerun(self._plan, self._options.rerun)
                due = due_runs(self._plan, self._rerun)
            atexit.register(shutil.rmtree, self.scratch.absolute(), ignore_errors=True)
            self._plan.write(self.scratch)
        return due

    @cached_property
    def _specs(self) -> dict[str, store.Spec]:
        return {run.spec.cell: run.spec for run in self._due}

    @cached_property
    def _priorities(self) -> dict[tuple[str, str], int]:
        return {(run.spec.cell, str(run.repeat)): len(self._due) - i for i, run in enumerate(self._due)}

    def targets(self, _wildcards: Any) -> list[Path]:
        """An input function, as Snakemake applies flags such as -F only after reading the Snakefile."""
        return [self._target]

    @cached_property
    def _target(self) -> Path:
        with exit_on_user_error():
            refuse_no_hooks(self._workflow)
        if self._specs or is_forced(self._workflow) or not (summary := freshness.current_summary(self._plan)):
            return files.INDEX_HTML
        _print_at_exit(summary, sys.stderr)  # stdout may be what --dag or --summary prints
        return freshness.STAMP  # exists, and no rule makes it: there is nothing to be done

    def due_markers(self, _wildcards: Any) -> list[str]:
        return [self.run_marker.format(cell=cell, repeat=repeat) for cell, repeat in self._priorities]

    def prerequisites(self, wildcards: Any) -> list[str]:
        spec = self._specs[wildcards.cell]
        markers = [str(self.horovod_marker)] if spec.uses_horovod and horovod.find().needs_build else []
        if dataset := dataset_to_fetch(spec.settings):
            markers.append(self.dataset_marker.format(dataset=dataset))
        return markers

    def priority(self, wildcards: Any) -> int:
        return self._priorities[wildcards.cell, wildcards.repeat]

    def start(self) -> None:
        """Snakemake calls this once it holds the lock, and never in a dry run."""
        prepare_scheduler(self._workflow)
        with exit_on_user_error():
            for spec in self._specs.values():
                if spec.cell in self._rerun:
                    store.archive_runs(spec.cell)
                store.write_spec(spec)

    def finish(self) -> None:
        """Renders the report if a failed job has kept its rules from running, and sets the exit status."""
        with exit_on_user_error():
            if not (self.scratch / Conclusion.name).exists():
                _render(self.scratch)
            conclusion = Conclusion.read(self.scratch)
            if conclusion.passed:
                freshness.stamp_report(self._plan, conclusion.text)
        _print_at_exit(conclusion.text, sys.stdout)
        if not conclusion.passed:
            raise SystemExit(1)


def _print_at_exit(summary: str, stream: TextIO) -> None:
    """Last of all, below Snakemake's own closing lines."""
    atexit.register(print, f"\n{summary}\nReport: {files.INDEX_HTML.absolute()}", file=stream)


def _render(scratch: Path) -> None:
    # Imported late: pandas and matplotlib would slow down every start.
    from trainmark.analysis.aggregate_metrics import aggregate_metrics
    from trainmark.extract.extract_metrics import extract_metrics
    from trainmark.report.render_report import render_report

    for stage in (extract_metrics, aggregate_metrics, render_report):
        stage(scratch)
