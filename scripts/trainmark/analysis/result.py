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
from trainmark.extract.logs.totals import is_known_total
from trainmark.extract.result import Conformance, PastResult
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import DERIVED_UNITS
from trainmark.schema.nodes import Acceptance, Finding, Host, Verdict
from trainmark.schema.status import Status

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
