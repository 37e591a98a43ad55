"""A planned cell with its runs, and with all that the analysis finds out about it."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from trainmark.analysis.cell import Cell, rows_by_cell
from trainmark.analysis.stats.estimate import Estimate
from trainmark.config.metrics.units import direction
from trainmark.extract.result import Extraction, LayerTime, Probe, RunDetail
from trainmark.messages.analysis import CellMessage
from trainmark.plan import labels
from trainmark.schema.columns import MACHINE
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Bound, PlannedCell
from trainmark.schema.run import Run, hardware_models
from trainmark.schema.settings import Settings
from trainmark.schema.status import CHECK_FAILED, WITH_NUMBERS, Status
from trainmark.workloads import all_metrics, workload_of


class Outcome(StrEnum):
    """What a report shows for a cell: its status, or that a check failed. The worst comes first."""

    INVALID = Status.INVALID
    FAILED = Status.FAILED
    OOM = Status.OOM
    TIMEOUT = Status.TIMEOUT
    INTERRUPTED = Status.INTERRUPTED
    PARTIAL = Status.PARTIAL
    CHECK_FAILED = CHECK_FAILED
    STALE = Status.STALE
    OK = Status.OK
    PENDING = Status.PENDING
    SKIPPED = Status.SKIPPED


_RANK: dict[str, int] = {outcome: rank for rank, outcome in enumerate(Outcome)}


class StepPart(StrEnum):
    """The parts into which a breakdown splits a step. Each has the metric `NAME_time`."""

    INPUT = "input"
    COMPUTE = "compute"
    COMMUNICATION = "communication"
    WAITING = "waiting"


@dataclass
class Diagnosis:
    """Why a cell is not faster."""

    # None if no part stands out.
    bottleneck: StepPart | None
    # Whether it was blamed for lost scaling efficiency, and not for its share of a step.
    is_about_scaling: bool
    # Milliseconds of a step.
    parts: dict[StepPart, float]
    # The points of scaling efficiency that each part took. Empty without a baseline.
    lost: dict[StepPart, float]
    slowest_rank: int | None


class CheckVerdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    # With its cell.
    SKIPPED = "skipped"


@dataclass
class CheckResult:
    cell: "MeasuredCell" = field(repr=False)
    bound: Bound
    verdict: CheckVerdict
    value: float | None = None
    # Whether the bound lies inside the value's interval.
    is_close: bool = False
    # Whether the value is the median, which failed where the mean would have passed.
    is_median: bool = False
    # Why it failed without a value being held against the bound.
    obstacle: Diagnostic | None = None

    @property
    def miss(self) -> float:
        """Return how far the value lies beyond the bound, as a share of the bound."""
        if self.value is None:
            return math.inf
        low, high = self.bound.min, self.bound.max
        limit = low if low is not None and self.value < low else high or 0
        return abs(self.value - limit) / (abs(limit) or 1)


@dataclass(frozen=True)
class Ratio:
    estimate: Estimate
    # The repeats that it rests on: of its weakest link, or of the cell that has fewer.
    n: int
    is_paired: bool
    # What was divided.
    metric: str


# Cells that differ in one of these columns are there to compare machines.
_CHOOSE_THE_MACHINE = (MACHINE, "partition", "constraint", "nodelist", "gpu_type", "device")


class Conditions(NamedTuple):
    """What a cell was measured under, and must not be part of a ratio unless the config asks for it."""

    is_stale: bool
    hardware: str
    chosen_machine: tuple[str, ...]
    # The name of its folder, in a report of several.
    folder: str
    # Of trainmark's own method, which each framework counts for itself.
    framework: str
    revision: int | None

    def has_unwanted_hardware(self, other: "Conditions") -> bool:
        differs = bool(self.hardware and other.hardware) and self.hardware != other.hardware
        return differs and self.chosen_machine == other.chosen_machine

    def has_another_method(self, other: "Conditions") -> bool:
        # One folder's cells are all of one release, although their kinds may have other revisions.
        differs = bool(self.revision and other.revision) and self.revision != other.revision
        return differs and self.framework == other.framework and self.folder != other.folder

    def allow_a_ratio(self, other: "Conditions") -> bool:
        unlike = self.has_unwanted_hardware(other) or self.has_another_method(other)
        return self.is_stale == other.is_stale and not unlike


@dataclass(eq=False)
class MeasuredCell(Cell):
    planned: PlannedCell
    runs: list[RunDetail]
    estimates: dict[str, Estimate] = field(default_factory=dict)
    # The cells of its benchmark that do the same work, itself too, in the config's order.
    same_work: "list[MeasuredCell]" = field(default_factory=list, repr=False)
    # For each main metric, its value over that of the reference. Empty for the reference itself.
    # Where samples differ in length, the entry for `throughput` is a ratio of tokens.
    ratios: dict[str, Ratio] = field(default_factory=dict)
    # In a report of several folders, the cell with its settings on the reference machine.
    twin: "MeasuredCell | None" = field(default=None, repr=False)
    probes: list[Probe] = field(default_factory=list)
    layers: list[LayerTime] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    # What tells it from the other cells of the benchmark.
    name: str = ""
    # What tells its series from the others of the benchmark.
    series_label: str = ""
    warnings: list[Diagnostic] = field(default_factory=list)
    # The worst comes first.
    failed_checks: list[CheckResult] = field(default_factory=list)

    @cached_property
    def label(self) -> str:
        """Return its name with its caveats, so that its numbers are never shown without them."""
        marks = ", ".join(filter(None, [Status.STALE if self.is_stale else "", self.partial_note]))
        return f"{self.name} ({marks})" if marks else self.name

    @cached_property
    def counted(self) -> dict[int, Run]:
        """Return the record of each repeat that counts."""
        repeats = {row.repeat for row in self.counted_rows}
        return {run.repeat: run.record for run in self.runs if run.repeat in repeats and run.record}

    @cached_property
    def facets(self) -> dict[str, str]:
        """Return its settings as labels show them, with each key of a mapping on its own."""
        return labels.facets(self.planned)

    @property
    def settings(self) -> Settings:
        return self.planned.spec.settings

    @cached_property
    def bad_runs(self) -> list[RunDetail]:
        """Return the runs without numbers, the worst first."""
        bad = (run for run in self.runs if run.status not in WITH_NUMBERS)
        return sorted(bad, key=lambda run: _RANK[run.status])

    @cached_property
    def is_stale(self) -> bool:
        """Tell whether its numbers are from before a change to what it depends on."""
        return bool(self.counted) and self.has_stale_runs

    @cached_property
    def conditions(self) -> Conditions:
        spec, record = self.planned.spec, next(iter(self.counted.values()), None)
        return Conditions(
            self.is_stale,
            hardware_models(record.hardware) if record else "",
            tuple(self.planned.columns.get(name, "") for name in _CHOOSE_THE_MACHINE),
            self.planned.machine,
            workload_of(spec).framework,
            spec.revision,
        )

    @cached_property
    def status(self) -> Status:
        if self.is_stale:
            return Status.STALE
        if not self.bad_runs:
            return Status.OK
        return Status.PARTIAL if self.counted else Status(self.bad_runs[0].status)

    @property
    def outcome(self) -> Outcome:
        """Return its status, unless that would hide a failed check."""
        hides_a_check = self.failed_checks and self.status is Status.OK
        return Outcome.CHECK_FAILED if hides_a_check else Outcome(self.status)

    @property
    def is_as_expected(self) -> bool:
        return all(run.status in self.planned.spec.expect for run in self.bad_runs)

    @property
    def severity(self) -> tuple[int, float]:
        """Return a key that sorts the worst cell first."""
        is_fine = self.is_as_expected and not (self.failed_checks or self.is_stale)
        worst_miss = max((check.miss for check in self.failed_checks), default=0)
        return _RANK[Outcome.OK if is_fine else self.outcome], -worst_miss

    @property
    def deciding_run(self) -> RunDetail | None:
        """Return the run that keeps its status from being ok."""
        runs = (run for run in self.runs if run.status == Status.STALE) if self.is_stale else self.bad_runs
        return next(iter(runs), None)

    @cached_property
    def diagnostic(self) -> Diagnostic | None:
        """Return why its status is not ok."""
        if not (run := self.deciding_run):
            return None
        why = run.diagnostic or Diagnostic("", "")  # a run.json need not give a reason
        if self.is_stale or not self.ok_repeats:
            return why
        message = CellMessage.SOME_REPEATS_OK if self.counted else CellMessage.TOO_FEW_REPEATS_OK
        return message(
            good=self.ok_repeats,
            total=self.repeats,
            repeat=run.repeat,
            status=run.status,
            cause=why.cause,
            remedy=why.remedy,
        )

    @property
    def reason(self) -> str:
        return str(self.diagnostic or "")

    @cached_property
    def retried(self) -> int:
        """Count the earlier attempts that crashed, ran out of memory or timed out."""
        failures = Status.FAILED, Status.OOM, Status.TIMEOUT
        return sum(status in failures for run in self.runs for status in run.earlier_attempts)

    @cached_property
    def partial_note(self) -> str:
        """Say how few runs its numbers rest on. The text is empty unless some attempts gave none."""
        if not self.counted or not (self.bad_runs or self.retried):
            return ""
        message = CellMessage.SHARE_OF_ATTEMPTS_OK if self.retried else CellMessage.SHARE_OF_RUNS_OK
        return str(message(good=self.ok_repeats, tried=self.repeats + self.retried))

    def better(self, metric: str) -> str | None:
        """Return "higher" or "lower", or None if it is not known which is better."""
        own = all_metrics(self.planned).get(metric)
        return direction(metric, self.units.get(metric, ""), own.better if own else None)

    @property
    def workers(self) -> int:
        """Count its replicas of the model, so that a worker with two GPUs counts twice."""
        return self.planned.spec.settings.replicas

    @property
    def oversubscribed(self) -> bool:
        return any(record.oversubscribed for record in self.counted.values())

    def in_turns(self, metric: str) -> dict[str, float]:
        """Return its positive values from the runs that took turns, by session."""
        values = self.samples.get(metric, {})
        return {
            run.session: values[n] for n, run in self.counted.items() if run.turns and values.get(n, 0) > 0
        }

    @property
    def took_turns(self) -> bool:
        return any(run.turns for run in self.counted.values())

    @property
    def reference(self) -> "MeasuredCell":
        """Return its twin, or else the first cell that does the same work, and has numbers."""
        return self.twin or next((cell for cell in self.same_work if cell.counted), self)

    @property
    def headline(self) -> str:
        """Return the metric that the cell is there for."""
        names = [self.rate_metric, *self.planned.metrics]
        return next((name for name in names if name in self.samples), "wall_time")

    @property
    def rate_metric(self) -> str:
        """Return `throughput`, or for a timed command whose samples are not known `steps_per_second`."""
        counts_only_steps = "throughput" not in self.samples and "steps_per_second" in self.samples
        is_timed = counts_only_steps and any(run.timed for run in self.counted.values())
        return "steps_per_second" if is_timed else "throughput"


def collect_cells(extraction: Extraction) -> list[MeasuredCell]:
    """Return the plan's cells with their runs, in the plan's order."""
    rows, details, probes = rows_by_cell(extraction.runs), defaultdict(list), defaultdict(list)
    for detail in extraction.details:
        details[detail.benchmark, detail.cell].append(detail)
    for probe in extraction.probes:
        probes[probe.benchmark, probe.planned_cell].append(probe)
    cells = []
    same_work: dict[object, list[MeasuredCell]] = defaultdict(list)
    for planned in extraction.plan.cells:
        key = planned.benchmark, planned.id
        cell = MeasuredCell(*key, rows[key], planned, details[key], probes=probes[key])
        cell.same_work = same_work[planned.work, planned.machine]
        cell.same_work.append(cell)
        cells.append(cell)
    return cells
