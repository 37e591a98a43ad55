"""What the terminal shows while runs go on: a bar with each cell's number so far, or a line for each run."""

import logging
import os
import sys
import time
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.live import Live
from snakemake_interface_logger_plugins.common import LogEvent

from trainmark.messages.grouping import kind_of
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.log_tail import tail
from trainmark.system.printable import printable
from trainmark.system.terminal import PROGRESS, replace_unencodable_output
from trainmark.workflow.pool.dispatch import Watcher
from trainmark.workflow.progress.bar import bar_with_cells
from trainmark.workflow.progress.tally import RunProgress

# Seldom, since a run is being timed.
_REDRAWS_PER_SECOND = 0.2
_MOST_JOBS_TO_REDRAW_FOR = 8
_LOG_LINES = 6


@dataclass
class _RunningJob:
    title: str
    logs: list[Path]
    # Empty for a job that is no run.
    runs: Job
    since: float


class Progress(logging.Handler, Watcher):
    """Shows the progress of Snakemake or a pool. It reads a run's log before the next run starts."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._tally = RunProgress(store)
        self._started: dict[Hashable, _RunningJob] = {}
        # The kinds of cause that have been shown. Each is shown once.
        self._said: set[Hashable] = set()
        replace_unencodable_output()
        self._console = Console(stderr=True, highlight=False)
        self._has_bar = sys.stderr.isatty() and self._console.is_interactive
        os.environ[PROGRESS] = "bar" if self._has_bar else "lines"
        self._live = Live(
            console=self._console,
            get_renderable=self._draw_bar,
            refresh_per_second=_REDRAWS_PER_SECOND,
            transient=True,
        )

    def expect(self, plan: Plan, jobs: list[Job]) -> None:
        """Add a round. Call this before stored runs are archived, since they tell how long it will take."""
        self._tally.expect(plan, jobs)
        if self._has_bar:
            self._live.start()

    def close(self) -> None:
        self._live.stop()
        super().close()

    def emit(self, record: logging.LogRecord) -> None:
        facts: dict[str, Any] = vars(record)
        event = facts.get("event")
        if event == LogEvent.JOB_INFO:
            runs = self._tally.job_of(facts["wildcards"])
            title = self._tally.title(runs) if runs else facts["rule_msg"] or facts["rule_name"]
            self._started[facts["jobid"]] = _RunningJob(
                title, [*map(Path, facts["log"])], runs, time.monotonic()
            )
        elif event in (LogEvent.JOB_FINISHED, LogEvent.JOB_ERROR):
            if job := self._started.pop(facts.get("job_id", facts.get("jobid")), None):
                self._end(job, has_failed=event == LogEvent.JOB_ERROR)
        else:
            return
        if self._live.is_started:
            self._live.refresh()

    def begin_job(self, job: Job, log: Path) -> None:
        self._started[job[0].key] = _RunningJob(self._tally.title(job), [log], job, time.monotonic())

    def end_job(self, job: Job, has_failed: bool) -> None:
        self._end(self._started.pop(job[0].key), has_failed)
        if self._live.is_started and len(self._started) <= _MOST_JOBS_TO_REDRAW_FOR:
            self._live.refresh()

    def lose_host(self, name: str, problem: Diagnostic) -> None:
        self._say(f"{name} gets no more runs: {problem}")

    def _end(self, job: _RunningJob, has_failed: bool) -> None:
        ended = self._tally.note_end(job.runs, job.since) if job.runs else []
        for line, diagnostic in ended:
            if diagnostic and kind_of(diagnostic) not in self._said:
                self._said.add(kind_of(diagnostic))
                self._say(f"{line}: {diagnostic}")
            elif not self._has_bar:
                self._say(line)
        if has_failed and not any(run.diagnostic for run in ended):  # so no record says why
            lines = [self._tally.masked(line) for log in job.logs for line in tail(log, _LOG_LINES)]
            if (cause := "\n".join(lines) or job.title) not in self._said:
                self._said.add(cause)
                place = self._tally.masked(", ".join(map(str, job.logs)))
                self._say(
                    "\n".join([f"{job.title}: failed. The end of {place}:", *(f"  | {e}" for e in lines)])
                )

    def _say(self, text: str) -> None:
        self._console.out(printable(text))

    def _draw_bar(self) -> Any:
        started = [*self._started.values()]
        news = [line for job in started[:1] for log in job.logs for line in tail(log, 1)]
        return bar_with_cells(
            self._tally,
            self._tally.seconds_left([(job.runs, job.since) for job in started if job.runs]),
            [job.title for job in started],
            self._tally.masked("".join(news)),
            self._console.height,
        )
