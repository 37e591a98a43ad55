"""The results of the analysis, from which the page, the Markdown and the terminal's text are made."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from trainmark.analysis.compare.comparison import Comparison, Difference, ExitStatus
from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import CheckResult, CheckVerdict, MeasuredCell
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.why.explanation import Explained
from trainmark.config.metrics.units import direction
from trainmark.extract.logs.totals import is_known_total
from trainmark.extract.result import Conformance, PastResult
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import DERIVED_UNITS
from trainmark.schema.nodes import Acceptance, Finding, Host, Verdict
from trainmark.schema.status import Status
from trainmark.workloads import all_metrics

if TYPE_CHECKING:  # pandas and NumPy would slow down the start of every command
    from pandas import DataFrame

    from trainmark.analysis.scaling.forecast import Forecast, RefusedForecast


@dataclass(frozen=True)
class Step:
    """A lasting change of level."""

    # The index of the first result on the new level.
    position: int
    before: float
    after: float

    @property
    def ratio(self) -> float:
        return self.after / self.before


@dataclass(frozen=True)
class Trend:
    """A gradual change of level."""

    # The indices of the last result before it, and of the result by which it is complete.
    start: int
    end: int
    # The level at its end over that at its start, apart from any steps.
    ratio: Estimate


@dataclass
class History:
    """One metric of one cell over its stored results on one kind of hardware, oldest first."""

    cell: MeasuredCell
    metric: str
    results: list[PastResult]
    estimates: list[Estimate]
    # The cell's results without numbers.
    failures: list[PastResult] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    trend: Trend | None = None
    # The fitted value at each result, if there is a step or a trend.
    level: list[float] = field(default_factory=list)
    # The index of the last result on each earlier level from which the present one clearly differs.
    left_levels: list[int] = field(default_factory=list)
    # Where the last result alone has left the level.
    latest: Step | None = None
    # Whether its hardware is that of the cell's newest result.
    is_current: bool = True

    def is_worse(self, ratio: float) -> bool:
        """Tell whether a change by this ratio is for the worse. It is not if the metric has no better end."""
        own = all_metrics(self.cell.planned).get(self.metric)
        # The unit is that of the past, since a cell that has failed has none.
        better = direction(self.metric, self.results[-1].units[self.metric], own.better if own else None)
        return better == ("higher" if ratio < 1 else "lower")

    @property
    def change_starts(self) -> list[int]:
        """Return the index of the last result before each step and before the trend, oldest first."""
        return sorted([step.position - 1 for step in self.steps] + ([self.trend.start] if self.trend else []))

    @property
    def lost_level(self) -> int | None:
        """Return the index of the best earlier level, if the present one is clearly worse."""
        ratios = {index: self.level[-1] / self.level[index] for index in self.left_levels}
        lost = [index for index, ratio in ratios.items() if self.is_worse(ratio)]
        return max(lost, key=lambda index: abs(ratios[index] - 1), default=None)

    @property
    def has_a_past(self) -> bool:
        return len(self.results) + len(self.failures) > 1

    @property
    def has_changed(self) -> bool:
        return bool(self.steps or self.trend or self.latest)

    @property
    def has_worsened(self) -> bool:
        return self.lost_level is not None or bool(self.latest and self.is_worse(self.latest.ratio))


@dataclass
class Outage:
    """The failures with which a cell's history ends, oldest first."""

    cell: MeasuredCell
    failures: list[PastResult]
    last_good: PastResult | None


@dataclass
class MachineComparison:
    """How the cells of one benchmark compare between two folders."""

    first: str
    second: str
    # The cells of the second that were given a twin on the first.
    twins: list[MeasuredCell]
    # Why others were not.
    refusals: list[Diagnostic]
    changed_settings: list[str]
    differences: list[Difference]
    # The cells of the second that have a number, where the first has none.
    without_twin: list[MeasuredCell]


@dataclass
class Section:
    """The results of one benchmark."""

    name: str
    rows: list[MeasuredCell]
    # The cells that differ only in their workers, and give scaling figures. The first is the baseline.
    series: list[list[MeasuredCell]]
    checks: list[CheckResult]
    # Each warning with the cells that it is about; with none, it is about the benchmark.
    notices: dict[Diagnostic, list[MeasuredCell]] = field(default_factory=dict)
    # The warnings that belong among the findings, each with the cell that it is about, if there is one.
    alerts: dict[Diagnostic, MeasuredCell | None] = field(default_factory=dict)
    history: list[History] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    forecasts: "list[Forecast]" = field(default_factory=list)
    forecast_refusals: "list[RefusedForecast]" = field(default_factory=list)
    machine_comparisons: list[MachineComparison] = field(default_factory=list)
    # The mode against which the others are held, and each cell's speed over its peer in that mode.
    reference_mode: str = ""
    mode_ratios: list[tuple[MeasuredCell, Estimate]] = field(default_factory=list)
    # In the report of `trainmark ab`, how the steps of its cells differ from those of the old side.
    against_old: list[Explained] = field(default_factory=list)

    @cached_property
    def tokens_may_be_one_workers(self) -> bool:
        """Whether a user's pattern has read `tokens_per_second`, and nothing has made that the total."""
        return any(
            not is_known_total("tokens_per_second", own, own.unit)
            for row in self.rows
            if row.settings.workers != 1 and (own := row.planned.metrics.get("tokens_per_second"))
        )

    @cached_property
    def units(self) -> dict[str, str]:
        return DERIVED_UNITS | {name: unit for row in self.rows for name, unit in row.units.items()}

    @cached_property
    def main_metrics(self) -> list[str]:
        """Return the metrics that the benchmark is there for, the most telling first."""
        declared = [name for row in self.rows for name in row.planned.metrics]
        quality = self._measured(["validation_perplexity", "validation_accuracy"])[:1]
        rates = ["throughput", *(row.rate_metric for row in self.rows)]
        return self._measured([*rates, *declared, "time_to_target", *quality]) or self._measured(
            ["wall_time"]
        )

    @cached_property
    def watched_metrics(self) -> list[str]:
        """Return the metrics whose history is reported. Without numbers today, the past says which."""
        declared = ["throughput", *(name for row in self.rows for name in row.planned.metrics)]
        stored = {each.metric for each in self.history}
        return (
            self.main_metrics or [name for name in dict.fromkeys(declared) if name in stored] or ["wall_time"]
        )

    @property
    def watched_histories(self) -> list[History]:
        return [each for each in self.history if each.is_current and each.metric in self.watched_metrics]

    @cached_property
    def by_work(self) -> list[list[MeasuredCell]]:
        """Return the groups of cells that are ranked together."""
        groups: dict[object, list[MeasuredCell]] = {}
        for row in self.rows:
            groups.setdefault(row.planned.work, []).append(row)
        return list(groups.values())

    @cached_property
    def token_metrics(self) -> list[str]:
        """Return the rates that take the place of `throughput` where samples differ in length."""
        return [
            name for name in dict.fromkeys(map(fair_metric, self.by_work)) if name not in ("throughput", "")
        ]

    @cached_property
    def ratio_metric(self) -> str:
        """Return the first main metric if it has paired ratios or ratios between machines."""
        metric = (self.main_metrics or [""])[0]
        is_paired = any(row.ratios[metric].is_paired for row in self.rows if metric in row.ratios)
        return metric if is_paired or self.compares_machines else ""

    def divided(self, metric: str) -> list[str]:
        """Return the metrics that the ratios for a main metric are made of."""
        return list(dict.fromkeys(row.ratios[metric].metric for row in self.rows if metric in row.ratios))

    @property
    def compares_machines(self) -> bool:
        return any(row.twin for row in self.rows)

    @cached_property
    def references(self) -> set[MeasuredCell]:
        return {row.reference for row in self.rows if row.ratios}

    @cached_property
    def failed_checks(self) -> list[CheckResult]:
        """Return the checks that failed, the worst first."""
        failed = (each for each in self.checks if each.verdict is CheckVerdict.FAILED)
        return sorted(failed, key=lambda each: -each.miss)

    @property
    def troubled(self) -> list[MeasuredCell]:
        return [row for row in self.rows if row.status is not Status.OK]

    def _measured(self, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(name in row.estimates for row in self.rows)]


def _worst_verdict(rows: list[Finding]) -> Verdict:
    """A host without rows has not passed."""
    verdicts = {row.verdict for row in rows}
    if Verdict.BAD in verdicts:
        return Verdict.BAD
    return Verdict.OK if verdicts == {Verdict.OK} else Verdict.UNKNOWN


@dataclass
class Fleet:
    """The hosts of an acceptance, and the verdicts on them."""

    hosts: list[Host]
    acceptance: Acceptance
    # That of the training runs' throughput.
    training_unit: str

    @cached_property
    def rows_by_host(self) -> dict[str, list[Finding]]:
        rows: dict[str, list[Finding]] = {host.name: [] for host in self.hosts}
        for row in self.acceptance.rows:
            rows[row.host].append(row)
        return rows

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """Return the worst verdict on each host."""
        return {name: _worst_verdict(rows) for name, rows in self.rows_by_host.items()}

    def named(self, verdict: Verdict) -> list[str]:
        return [name for name, own in self.verdicts.items() if own is verdict]


@dataclass
class Analysis:
    # By the names of their files.
    tables: "dict[Path, DataFrame]"
    sections: list[Section]
    conformance: list[Conformance]
    comparisons: list[Comparison]
    # Why the exit status is not zero.
    objections: list[Diagnostic]
    exit_status: ExitStatus
    # Whether this invocation was `snakemake conformance`.
    is_checking: bool
    # The command line that started the workflow, for advice.
    command: str
    # The verdicts of `trainmark accept`, which take the place of the sections' findings.
    fleet: Fleet | None = None

    @property
    def rows(self) -> list[MeasuredCell]:
        return [row for section in self.sections for row in section.rows]
