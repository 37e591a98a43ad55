"""A cell with its numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from trainmark.analysis.stats.estimate import Estimate
from trainmark.config.metrics.units import direction
from trainmark.schema.columns import MACHINE
from trainmark.schema.extraction import LayerTime, Probe, RunDetail
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run, hardware_models
from trainmark.schema.settings import Settings
from trainmark.schema.status import WITH_NUMBERS


@dataclass
class Diagnosis:
    # One of input, compute, communication and waiting; empty if nothing stands out.
    cause: str
    text: str
    # Milliseconds of a step, by cause.
    parts: dict[str, float]
    # The points of scaling efficiency that each cause took. Empty without a baseline.
    lost: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Ratio:
    estimate: Estimate
    # The repeats that it rests on: of its weakest link, or of the cell that has fewer.
    n: int
    is_paired: bool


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
        """One folder's cells are all of one release, although their kinds may have other revisions."""
        differs = bool(self.revision and other.revision) and self.revision != other.revision
        return differs and self.framework == other.framework and self.folder != other.folder

    def allow_a_ratio(self, other: "Conditions") -> bool:
        unlike = self.has_unwanted_hardware(other) or self.has_another_method(other)
        return self.is_stale == other.is_stale and not unlike


# A cell without a value takes the first of these that one of its repeats has.
_PRECEDENCE = ("invalid", "failed", "oom", "timeout", "interrupted", "pending", "skipped")
CHECK_FAILED = "check failed"
_WORST_FIRST = (*_PRECEDENCE[:-2], "partial", CHECK_FAILED, "stale", "ok", "pending", "skipped")


@dataclass(eq=False)
class MeasuredCell:
    """A planned cell with its repeats joined."""

    planned: PlannedCell
    runs: list[RunDetail]
    # The good repeats that ran on the same hardware as the newest of them. Empty if most repeats failed.
    counted: dict[int, Run]
    # For each metric, its value in each counted repeat.
    samples: dict[str, dict[int, float]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    estimates: dict[str, Estimate] = field(default_factory=dict)
    # The cells of its benchmark that do the same work, itself too, in the config's order.
    same_work: "list[MeasuredCell]" = field(default_factory=list, repr=False)
    # For each main metric, its value over that of the reference. Empty for the reference itself.
    ratios: dict[str, Ratio] = field(default_factory=dict)
    # In a report of several folders, the cell with its settings on the first machine that has one.
    twin: "MeasuredCell | None" = field(default=None, repr=False)
    probes: list[Probe] = field(default_factory=list)
    layers: list[LayerTime] = field(default_factory=list)
    diagnosis: Diagnosis | None = None
    label: str = ""
    # What tells its series from the others of the benchmark.
    series_label: str = ""
    warnings: list[str] = field(default_factory=list)
    # Each in words, with how far it misses its bound as a share of that.
    failed_checks: dict[str, float] = field(default_factory=dict)

    @property
    def benchmark(self) -> str:
        return self.planned.benchmark

    @property
    def settings(self) -> Settings:
        return self.planned.spec.settings

    @cached_property
    def bad_runs(self) -> list[RunDetail]:
        bad = (run for run in self.runs if run.status not in WITH_NUMBERS)
        return sorted(bad, key=lambda run: _PRECEDENCE.index(run.status))

    @cached_property
    def is_stale(self) -> bool:
        """Whether its numbers are from before a change to what it depends on."""
        return bool(self.counted) and any(run.status == "stale" for run in self.runs)

    @cached_property
    def conditions(self) -> Conditions:
        spec, record = self.planned.spec, next(iter(self.counted.values()), None)
        return Conditions(
            self.is_stale,
            hardware_models(record.hardware) if record else "",
            tuple(self.planned.columns.get(name, "") for name in _CHOOSE_THE_MACHINE),
            self.planned.machine,
            spec.training.framework if spec.training else "",
            spec.revision,
        )

    @property
    def status(self) -> str:
        if self.is_stale:
            return "stale"
        if not self.bad_runs:
            return "ok"
        return "partial" if self.counted else self.bad_runs[0].status

    @property
    def outcome(self) -> str:
        """Its status, unless that would hide a failed check."""
        return CHECK_FAILED if self.failed_checks and self.status == "ok" else self.status

    @property
    def is_as_expected(self) -> bool:
        return all(run.status in self.planned.spec.expect for run in self.bad_runs)

    @property
    def severity(self) -> tuple[int, float]:
        """Sorts the worst first."""
        is_fine = self.is_as_expected and not (self.failed_checks or self.is_stale)
        outcome = "ok" if is_fine else self.outcome
        return _WORST_FIRST.index(outcome), -max(self.failed_checks.values(), default=0)

    @property
    def reason(self) -> str:
        if self.is_stale:
            return next(run.reason for run in self.runs if run.status == "stale")
        if not self.bad_runs:
            return ""
        worst, good = self.bad_runs[0], len(self.runs) - len(self.bad_runs)
        if not good:
            return worst.reason
        tally = f"{good} of {len(self.runs)} repeats are ok{'' if self.counted else ', too few for a value'}"
        return f"{tally}; repeat {worst.repeat} is {worst.status}: {worst.reason}"

    @property
    def cause(self) -> str:
        """Why its outcome is not ok, in a sentence and without advice."""
        return self.reason.split(". ")[0] or next(iter(self.failed_checks), "")

    @property
    def retried(self) -> int:
        """The earlier attempts that ended badly by themselves."""
        return sum(
            status in ("failed", "oom", "timeout") for run in self.runs for status in run.earlier_attempts
        )

    @property
    def survivors(self) -> str:
        """Empty, unless it has numbers and some attempts gave none."""
        if not self.counted or not (self.bad_runs or self.retried):
            return ""
        good, tried = len(self.runs) - len(self.bad_runs), len(self.runs) + self.retried
        return f"only {good} of {tried} {'attempts' if self.retried else 'runs'} ok"

    def better(self, metric: str) -> str | None:
        own = self.planned.all_metrics.get(metric)
        return direction(metric, self.units.get(metric, ""), own.better if own else None)

    @property
    def workers(self) -> int:
        """Strictly, replicas: a worker with two GPUs counts twice."""
        return self.planned.spec.settings.replicas

    @property
    def oversubscribed(self) -> bool:
        return any(record.oversubscribed for record in self.counted.values())

    def values(self, metric: str) -> list[float]:
        return list(self.samples.get(metric, {}).values())

    def in_turns(self, metric: str) -> dict[str, float]:
        """Its positive values from the runs that took turns, by session."""
        values = self.samples.get(metric, {})
        return {
            run.session: values[n] for n, run in self.counted.items() if run.turns and values.get(n, 0) > 0
        }

    @property
    def took_turns(self) -> bool:
        return any(run.turns for run in self.counted.values())

    @property
    def reference(self) -> "MeasuredCell":
        """Its twin, or else the first cell that does the same work, and has numbers."""
        return self.twin or next((cell for cell in self.same_work if cell.counted), self)

    @property
    def headline(self) -> str:
        """The metric that the cell is there for."""
        names = ["throughput", *self.planned.metrics]
        return next((name for name in names if name in self.samples), "wall_time")

    @property
    def id(self) -> str:
        return self.planned.id

    @property
    def measured(self) -> str:
        dates = sorted({run.record.started[:10] for run in self.runs if run.record and run.record.started})
        return " to ".join(dict.fromkeys(dates[:1] + dates[-1:]))

    @property
    def earlier_attempts(self) -> int:
        return sum(len(run.earlier_attempts) for run in self.runs)
