"""The runs of one invocation: which have ended, with what numbers, and how long the rest will take."""

import statistics
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from trainmark.extract.redaction import Redactor
from trainmark.extract.runs.run import extract_run
from trainmark.messages.errors import counted
from trainmark.messages.fastest import FastestMessage
from trainmark.plan import labels
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.durations import usual_seconds
from trainmark.plan.schedule.jobs import Job
from trainmark.plan.schedule.trials import trial_of, was_cut_short
from trainmark.report.sentences import figures
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.status import Status
from trainmark.store import Store

Value = TypeVar("Value")


@dataclass
class CellSoFar:
    """The runs of one cell that are due in this invocation, and the results of those that have ended."""

    name: str
    # None for a check of conformance.
    planned: PlannedCell | None = None
    due: int = 0
    # By repeat.
    statuses: dict[int, Status] = field(default_factory=dict)
    values: dict[int, float] = field(default_factory=dict)
    unit: str = ""
    last_ended: float = 0


class EndedRun(NamedTuple):
    """What the terminal says about a run that has just ended."""

    line: str
    # With its secrets masked. None if the run is ok, or has left no record.
    diagnostic: Diagnostic | None


class RunProgress:
    """Counts the runs that are due and that have ended, and estimates the time that is left."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._redactor: Redactor | None = None
        self.cells: dict[str, CellSoFar] = {}
        self.due = self.ended = 0
        self.may_grow = False
        self._jobs: dict[tuple[str, str], Job] = {}
        self._waiting: dict[int, Job] = {}
        # How long a run of each cell takes: at first by its stored runs, and then by this invocation's.
        self._seconds: dict[str, float] = {}
        self._first_start, self._last_end, self._job_seconds = float("inf"), 0.0, 0.0

    def expect(self, plan: Plan, jobs: list[Job]) -> None:
        self._redactor = redactor = Redactor(plan)
        runs = [run for job in jobs for run in job]
        new = {run.spec.cell for run in runs} - self.cells.keys()
        benchmarks = labels.by_benchmark(plan.cells)
        found: dict[str, CellSoFar] = {}
        for name, cells in benchmarks.items():
            due = [planned for planned in cells if planned.id in new and planned.id not in found]
            tried = {e.fastest.trial_cell: e for e in cells if e.fastest and e.fastest.trial_cell in new}
            if due or tried:
                names = labels.cell_labels([redactor.masked(planned) for planned in cells])
                prefix = f"{name}: " if len(benchmarks) > 1 or len(cells) == 1 else ""
                found |= {each.id: CellSoFar(prefix + names[redactor.text(each.id)], each) for each in due}
                for trial, planned in tried.items():
                    title = f"{prefix}trial of {names[redactor.text(planned.id)]}"
                    found[trial] = CellSoFar(title, replace(planned, spec=trial_of(planned)))
        found |= {each.id: CellSoFar(each.benchmark) for each in plan.conformance if each.id in new}
        self.cells = self.cells | found
        for run in runs:
            self.cells[run.spec.cell].due += 1
        self._seconds = usual_seconds(plan, self._store, new) | self._seconds
        self._jobs |= {(job[0].spec.cell, str(job[0].repeat)): job for job in jobs}
        self._waiting = self._waiting | {id(job): job for job in jobs}
        self.due += len(runs)
        self.may_grow = any(each.precision or each.search or each.fastest for each in plan.cells)

    def masked(self, value: Value) -> Value:
        return self._redactor.masked(value) if self._redactor else value

    def job_of(self, wildcards: Mapping[str, str]) -> Job:
        return self._jobs.get((wildcards.get("cell", ""), wildcards.get("repeat", "")), [])

    def title(self, job: Job) -> str:
        partners = f", in turns with {counted(len(job) - 1, 'partner')}" if job[1:] else ""
        return f"{self.cells[job[0].spec.cell].name}, repeat {job[0].repeat}{partners}"

    def note_end(self, job: Job, since: float) -> list[EndedRun]:
        self._first_start, self._last_end = min(self._first_start, since), time.monotonic()
        self._job_seconds += self._last_end - since
        self._waiting.pop(id(job), None)
        self._seconds |= {run.spec.cell: (self._last_end - since) / len(job) for run in job}
        return [self._read(run) for run in job]

    def seconds_left(self, running: list[tuple[Job, float]]) -> float | None:
        if not (seconds := dict(self._seconds)):
            return None
        typical, spent = (
            statistics.fmean(seconds.values()),
            {id(job): time.monotonic() - t for job, t in running},
        )
        left = sum(
            max(0, sum(seconds.get(run.spec.cell, typical) for run in job) - spent.get(key, 0))
            for key, job in [*self._waiting.items()]
        )
        # The factor is below 1 where a cluster runs many jobs at once.
        return left * ((self._last_end - self._first_start) / self._job_seconds if self._job_seconds else 1)

    def _read(self, run: DueRun) -> EndedRun:
        cell = self.cells[run.spec.cell]
        self.ended += run.repeat not in cell.statuses  # it may be tried again
        status, diagnostic, number = self._outcome(cell, run)
        if status is Status.TIMEOUT and self._budget_has_ended(cell, run):
            diagnostic = FastestMessage.TRIAL_TOO_LONG(seconds=run.spec.timeout)
        cell.statuses[run.repeat], cell.last_ended = status, self._last_end
        result = number or ("not run" if status is Status.PENDING else status)
        line = f"[{self.ended}/{self.due}] {cell.name}, repeat {run.repeat}: {result}"
        return EndedRun(line, self.masked(diagnostic))

    def _budget_has_ended(self, cell: CellSoFar, run: DueRun) -> bool:
        record = self._store.read_run(run.spec.cell, run.repeat)
        return bool(record and cell.planned and was_cut_short(record, cell.planned.spec))

    def _outcome(self, cell: CellSoFar, run: DueRun) -> tuple[Status, Diagnostic | None, str]:
        """Return a run's status, the reason for it, and its main number with the unit."""
        # Only the main thread can stop a pattern that runs away. The others bring the news of failures.
        if cell.planned is None or threading.current_thread() is not threading.main_thread():
            record = self._store.read_run(run.spec.cell, run.repeat)
            return (record.status, record.diagnostic, "") if record else (Status.PENDING, None, "")
        found = extract_run(cell.planned, run.repeat, self._store)
        is_timed = found.detail.record and found.detail.record.timed
        rates = ("throughput", "steps_per_second") if is_timed else ("throughput",)
        names = [name for name in (*rates, *cell.planned.metrics, "wall_time") if name in found.numbers]
        if found.detail.status is not Status.OK or not names:
            return found.detail.status, found.detail.diagnostic, ""
        cell.values[run.repeat], unit = found.numbers[names[0]]
        cell.unit = unit if names[0] in rates else f"{unit} {names[0]}".strip()
        return Status.OK, None, f"{figures.number(cell.values[run.repeat])} {cell.unit}".strip()
