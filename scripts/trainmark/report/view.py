"""What the page, the Markdown and the terminal all show."""

from dataclasses import dataclass
from functools import cached_property

from trainmark.analysis.cells import Cell
from trainmark.analysis.intervals import Estimate
from trainmark.report.colours import NEUTRAL
from trainmark.schema import labels
from trainmark.schema.handover import CheckResult, Comparison, Conformance, Diagnosis, LayerTime, PastResult
from trainmark.schema.metric import DERIVED_UNITS

_BUILT_IN_COLUMNS = [
    "validation_accuracy",
    "test_perplexity",
    "epoch_time",
    "step_time",
    "forward_time",
    "backward_time",
    "allreduce_bus_bandwidth",
    "gradient_size",
    "slowest_rank",
    "recovery_time",
    "lost_steps",
    "throughput_before",
    "throughput_after",
    "startup_time",
]
_RESOURCE_COLUMNS = ["cpu_memory_peak", "gpu_memory_peak", "gpu_utilization", "energy"]
# They would say nothing in a benchmark's heading. Each cell's own list has them.
_UNREMARKABLE = {("nodes", "1"), ("seed", "0"), ("warmup", "auto"), ("fp16_allreduce", "false")}


@dataclass
class Row:
    cell: Cell
    label: str
    estimates: dict[str, Estimate]
    layers: list[LayerTime]
    diagnosis: Diagnosis | None
    # What tells its series from the others of the benchmark.
    series_label: str = ""
    colour: str = NEUTRAL

    @property
    def id(self) -> str:
        return self.cell.entry.cell

    @property
    def measured(self) -> str:
        dates = sorted(
            {run.record.started[:10] for run in self.cell.runs if run.record and run.record.started}
        )
        return " to ".join(dict.fromkeys(dates[:1] + dates[-1:]))

    @property
    def earlier_attempts(self) -> int:
        return sum(len(run.earlier_attempts) for run in self.cell.runs)


@dataclass
class Section:
    """One benchmark."""

    name: str
    rows: list[Row]
    series: list[list[Row]]
    # Each text with the cells that it is about; with none, it is about the benchmark.
    notices: dict[str, list[str]]
    # Notices that belong among the findings.
    alerts: list[str]
    checks: list[tuple[Row, CheckResult]]
    history: list[tuple[Row, PastResult]]

    @cached_property
    def units(self) -> dict[str, str]:
        return DERIVED_UNITS | {name: unit for row in self.rows for name, unit in row.cell.units.items()}

    @property
    def main_metrics(self) -> list[str]:
        """What the benchmark is there for, the most telling first."""
        declared = [name for row in self.rows for name in row.cell.entry.metrics]
        quality = self._measured(["validation_perplexity", "validation_accuracy"])[:1]
        return self._measured(["throughput", *declared, "time_to_target", *quality]) or self._measured(
            ["wall_time"]
        )

    @property
    def short_columns(self) -> list[str]:
        return self._measured([*self.main_metrics[:3], *DERIVED_UNITS])

    @property
    def columns(self) -> list[str]:
        extra = _BUILT_IN_COLUMNS if self.rows[0].cell.entry.spec.is_training else ["wall_time"]
        return self._measured(
            [*self.main_metrics[:1], *DERIVED_UNITS, *self.main_metrics, *extra, *_RESOURCE_COLUMNS]
        )

    @property
    def shared_settings(self) -> dict[str, str]:
        entries = [row.cell.entry for row in self.rows]
        varying = labels.varying_columns(entries)
        shown = labels.facets(entries[0]).items() - _UNREMARKABLE
        return {
            name: value
            for name, value in labels.facets(entries[0]).items()
            if value and (name, value) in shown and name not in (*varying, "workers_per_node")
        }

    @property
    def tunings(self) -> list[str]:
        records = (record for row in self.rows for record in row.cell.counted.values())
        return sorted({name for record in records for name in record.tuning})

    @property
    def troubles(self) -> dict[tuple[str, str], list[Row]]:
        """By status and reason."""
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.troubled:
            groups.setdefault((row.cell.status, row.cell.reason), []).append(row)
        return groups

    @property
    def troubled(self) -> list[Row]:
        return [row for row in self.rows if row.cell.status != "ok"]

    def _measured(self, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(name in row.estimates for row in self.rows)]


@dataclass
class View:
    sections: list[Section]
    conformance: list[Conformance]
    comparisons: list[Comparison]
    objections: list[str]
    # Whether this invocation was `snakemake conformance`.
    is_checking: bool

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    @property
    def conformance_checks(self) -> list[str]:
        longest_first = sorted(self.conformance, key=lambda each: -len(each.checks))
        return list(dict.fromkeys(name for each in longest_first for name in each.checks))

    @property
    def tally(self) -> str:
        statuses = [row.cell.status for row in self.rows]
        counts = [f"{statuses.count(s)} {s}" for s in sorted(set(statuses), key=lambda s: (s != "ok", s))]
        return f"{len(statuses)} {'cell' if len(statuses) == 1 else 'cells'}: {', '.join(counts)}"

    @property
    def machines(self) -> list[str]:
        found = [run.record.hardware for row in self.rows for run in row.cell.runs if run.record]
        parts = (
            (h.get("cpu"), f"{h.get('cores')} cores", f"{h.get('memory_gib')} GiB", h.get("gpu"))
            for h in found
            if h
        )
        return list(dict.fromkeys(", ".join(filter(None, part)) for part in parts))
