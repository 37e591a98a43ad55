"""What analysis has decided, and so all that the page, the Markdown and the terminal show."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.measured_cell import CHECK_FAILED, MeasuredCell
from trainmark.analysis.scaling.forecast_result import Forecast
from trainmark.analysis.stats.estimate import Estimate
from trainmark.plan import labels
from trainmark.report.sentences.remark import Remark
from trainmark.schema.extraction import Conformance, PastResult
from trainmark.schema.metric import DERIVED_UNITS, LARGEST_BATCH_SIZE
from trainmark.schema.plan import Bound

if TYPE_CHECKING:
    from pandas import DataFrame

_BUILT_IN_COLUMNS = [
    "validation_accuracy", "test_perplexity", "epoch_time", "step_time", "forward_time", "backward_time",
    "allreduce_bus_bandwidth", "gradient_size", "slowest_rank", "recovery_time", "lost_steps",
    "throughput_before", "throughput_after", "startup_time",
]  # fmt: skip
_ARITHMETIC_COLUMNS = ["tokens_per_second", "tflops", "mfu"]
_COMMAND_COLUMNS = ["step_time", "input_time", "wall_time"]
_RESOURCE_COLUMNS = ["cpu_memory_peak", "gpu_memory_peak", "gpu_utilization", "energy", "energy_per_sample"]
# They would say nothing in a benchmark's heading. Each cell's own list has them.
_UNREMARKABLE = {("nodes", "1"), ("seed", "0"), ("warmup", "auto"), ("fp16_allreduce", "false")}


@dataclass
class CheckResult:
    cell: MeasuredCell
    bound: Bound
    # passed, failed, or skipped with its cell
    verdict: str
    value: float | None = None
    # Whether the bound lies inside the value's interval.
    is_close: bool = False
    # Whether the value is the median, which failed where the mean would have passed.
    is_median: bool = False
    # Why it failed without a value being held against the bound.
    obstacle: str = ""

    @property
    def miss(self) -> float:
        """How far the value lies beyond the bound, as a share of that."""
        if self.value is None:
            return math.inf
        low, high = self.bound.min, self.bound.max
        limit = low if low is not None and self.value < low else high or 0
        return abs(self.value - limit) / (abs(limit) or 1)


@dataclass(frozen=True)
class Step:
    """A lasting change of level."""

    # Of the first result on the new level.
    position: int
    before: float
    after: float


@dataclass
class History:
    """One metric of one cell over its stored results on one kind of hardware, oldest first."""

    cell: MeasuredCell
    metric: str
    results: list[PastResult]
    estimates: list[Estimate]
    steps: list[Step] = field(default_factory=list)
    # Where the last result alone has left the level.
    latest: Step | None = None
    # Whether its hardware is that of the cell's newest result.
    is_current: bool = True


@dataclass
class Section:
    """One benchmark."""

    name: str
    rows: list[MeasuredCell]
    series: list[list[MeasuredCell]]
    # Each text with the cells that it is about; with none, it is about the benchmark.
    notices: dict[str, list[MeasuredCell]]
    # Notices that belong among the findings.
    alerts: list[str]
    checks: list[CheckResult]
    history: list[History] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    # The mode against which the others are held, and each cell's speed over its peer in that mode.
    reference_mode: str = ""
    mode_ratios: list[tuple[MeasuredCell, Estimate]] = field(default_factory=list)
    # The findings that the table does not show, and that the terminal therefore repeats.
    answers: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    # The few of the findings with which the report opens.
    headlines: list[str] = field(default_factory=list)

    @cached_property
    def units(self) -> dict[str, str]:
        return DERIVED_UNITS | {name: unit for row in self.rows for name, unit in row.units.items()}

    @property
    def main_metrics(self) -> list[str]:
        """What the benchmark is there for, the most telling first."""
        declared = [name for row in self.rows for name in row.planned.metrics]
        quality = self._measured(["validation_perplexity", "validation_accuracy"])[:1]
        return self._measured(["throughput", *declared, "time_to_target", *quality]) or self._measured(
            ["wall_time"]
        )

    @property
    def shown_metrics(self) -> list[str]:
        """The main metrics for tables, plots and sentences. The CSV files keep all."""
        return self._shown(self.main_metrics)

    @property
    def short_columns(self) -> list[str]:
        return self._shown(
            [*self.shown_metrics[:3], *DERIVED_UNITS, LARGEST_BATCH_SIZE, "tokens_per_second", "mfu"]
        )

    @property
    def columns(self) -> list[str]:
        kinds = (_BUILT_IN_COLUMNS if row.planned.spec.training else _COMMAND_COLUMNS for row in self.rows)
        extra = [LARGEST_BATCH_SIZE, *_ARITHMETIC_COLUMNS, *(name for columns in kinds for name in columns)]
        return self._shown(
            [*self.main_metrics[:1], *DERIVED_UNITS, *self.main_metrics, *extra, *_RESOURCE_COLUMNS]
        )

    @cached_property
    def ratio_metric(self) -> str:
        """The metric whose ratios the tables show; empty unless some are paired, or between machines."""
        metric = (self.main_metrics or [""])[0]
        is_paired = any(row.ratios[metric].is_paired for row in self.rows if metric in row.ratios)
        return metric if is_paired or self.compares_machines else ""

    @property
    def compares_machines(self) -> bool:
        return any(row.twin for row in self.rows)

    @cached_property
    def references(self) -> set[MeasuredCell]:
        return {row.reference for row in self.rows if row.ratios}

    @property
    def shared_settings(self) -> dict[str, str]:
        cells = [row.planned for row in self.rows]
        varying = labels.varying_columns(cells)
        shown = labels.facets(cells[0]).items() - _UNREMARKABLE
        return {
            name: value
            for name, value in labels.facets(cells[0]).items()
            if value and (name, value) in shown and name not in (*varying, "workers_per_node")
        }

    @property
    def tunings(self) -> list[str]:
        records = (record for row in self.rows for record in row.counted.values())
        return sorted({name for record in records for name in record.tuning} - {"left_out"})

    @property
    def failed_checks(self) -> list[CheckResult]:
        """The worst first."""
        return sorted((each for each in self.checks if each.verdict == "failed"), key=lambda each: -each.miss)

    @property
    def troubled(self) -> list[MeasuredCell]:
        return [row for row in self.rows if row.status != "ok"]

    def _measured(self, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(name in row.estimates for row in self.rows)]

    def _shown(self, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(_has_own_figure(name, row) for row in self.rows)]


def _has_own_figure(metric: str, row: MeasuredCell) -> bool:
    """A format whose throughput counts tokens gives it again as tokens_per_second."""
    if metric == "tokens_per_second" and (own := row.planned.metrics.get(metric)) and own.of_format:
        return row.estimates.get(metric) not in (None, row.estimates.get("throughput"))
    return metric in row.estimates


@dataclass
class Analysis:
    # By the names of their files.
    tables: "dict[Path, DataFrame]"
    sections: list[Section]
    conformance: list[Conformance]
    comparisons: list[Comparison]
    # Why the exit status is not zero.
    objections: list[str]
    # Whether this invocation was `snakemake conformance`.
    is_checking: bool
    # 1 if something failed or is slower, and 2 if the only objection is that the gate could not tell.
    exit_status: int = 0
    findings: list[str] = field(default_factory=list)
    # How wide the intervals are, in sentences.
    precision: list[str] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)
    troubles: list[Remark] = field(default_factory=list)

    @property
    def rows(self) -> list[MeasuredCell]:
        return [row for section in self.sections for row in section.rows]

    @property
    def conformance_checks(self) -> list[str]:
        longest_first = sorted(self.conformance, key=lambda each: -len(each.checks))
        return list(dict.fromkeys(name for each in longest_first for name in each.checks))

    @property
    def tally(self) -> str:
        statuses = [row.outcome.replace(CHECK_FAILED, "with a failed check") for row in self.rows]
        counts = [f"{statuses.count(s):,} {s}" for s in sorted(set(statuses), key=lambda s: (s != "ok", s))]
        return f"{len(statuses):,} {'cell' if len(statuses) == 1 else 'cells'}: {', '.join(counts)}"

    @property
    def machines(self) -> list[str]:
        found = [(row.planned.machine, r.record.hardware) for row in self.rows for r in row.runs if r.record]
        parts = (
            (name, h.get("cpu"), f"{h.get('cores')} cores", f"{h.get('memory_gib')} GiB", h.get("gpu"))
            for name, h in found
            if h
        )
        return list(dict.fromkeys(", ".join(filter(None, part)) for part in parts))


class Conclusion(NamedTuple):
    """What the terminal shows at the end, and the workflow's exit status."""

    text: str
    exit_status: int

    @property
    def passed(self) -> bool:
        return not self.exit_status
