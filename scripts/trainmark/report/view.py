"""What the page, the Markdown and the terminal all show, gathered from the stages' files."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from trainmark.analysis.cells import Cell, collect_cells, read_table
from trainmark.analysis.intervals import Estimate
from trainmark.analysis.verdict import objections
from trainmark.common import labels
from trainmark.common.files import LAYERS_CSV, RUNS_CSV, SUMMARY_CSV
from trainmark.common.handover import Analysis, Conformance, Diagnosis, Extraction, LayerTime, Notice, Plan
from trainmark.common.metric import DERIVED_UNITS
from trainmark.report.colours import NEUTRAL, Colours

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
    "cpu_memory_peak",
]
_COMMAND_COLUMNS = ["wall_time", "cpu_memory_peak"]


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
        return sum(run.earlier_attempts for run in self.cell.runs)


@dataclass
class Section:
    """One benchmark."""

    name: str
    rows: list[Row]
    series: list[list[Row]]
    # Each text with the cells that it is about; with none, it is about the benchmark.
    notices: dict[str, list[str]]

    @property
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
        extra = _COMMAND_COLUMNS if self.rows[0].cell.entry.spec.is_command else _BUILT_IN_COLUMNS
        return self._measured([*self.main_metrics[:1], *DERIVED_UNITS, *self.main_metrics, *extra])

    @property
    def shared_settings(self) -> dict[str, str]:
        entries = [row.cell.entry for row in self.rows]
        varying = labels.varying_columns(entries)
        return {
            name: value for name, value in labels.facets(entries[0]).items() if value and name not in varying
        }

    @property
    def troubled(self) -> list[Row]:
        return [row for row in self.rows if row.cell.status != "ok"]

    def _measured(self, names: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(name in row.estimates for row in self.rows)]


@dataclass
class View:
    sections: list[Section]
    conformance: list[Conformance]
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
        parts = ((h["cpu"], f"{h['cores']} cores", f"{h['memory_gib']} GiB", h["gpu"]) for h in found if h)
        return list(dict.fromkeys(", ".join(filter(None, part)) for part in parts))


def load_view(scratch: Path) -> View:
    plan, extraction, analysis = Plan.read(scratch), Extraction.read(scratch), Analysis.read(scratch)
    cells = collect_cells(plan, extraction, read_table(RUNS_CSV))
    estimates, layers = _read_estimates(), _read_layers()
    notices = plan.notices + extraction.notices + analysis.notices
    diagnoses = {(each.benchmark, each.cell): each for each in analysis.diagnoses}
    sections, colours = [], Colours()
    for name, entries in labels.by_benchmark(plan.entries).items():
        names = labels.cell_labels(entries)
        rows = {
            cell.entry.cell: Row(
                cell,
                names[cell.entry.cell],
                estimates[name, cell.entry.cell],
                layers[name, cell.entry.cell],
                diagnoses.get((name, cell.entry.cell)),
            )
            for cell in cells
            if cell.entry.benchmark == name
        }
        _colour(list(rows.values()), colours)
        series = [[rows[cell] for cell in each.cells] for each in analysis.series if each.benchmark == name]
        own_notices = [notice for notice in notices if notice.benchmark == name]
        sections.append(Section(name, list(rows.values()), series, _group(own_notices, names)))
    return View(
        sections, extraction.conformance, objections(cells, plan, extraction.conformance), bool(plan.checking)
    )


def _colour(rows: list[Row], colours: Colours) -> None:
    names = labels.series_labels([row.cell.entry for row in rows])
    # With the model, so that the same words about another model get another colour.
    keys = [f"{row.cell.entry.columns.get('model')} {names[row.id]}" for row in rows]
    chosen = colours.for_benchmark(keys)
    for row, key in zip(rows, keys, strict=True):
        row.series_label, row.colour = names[row.id], chosen[key]


def _read_estimates() -> dict[tuple[str, str], dict[str, Estimate]]:
    estimates: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
    for row in read_table(SUMMARY_CSV).to_dict("records"):
        if row["metric"]:
            numbers = [float(row[name]) for name in ("value", "ci_low", "ci_high") if row[name]]
            estimates[row["benchmark"], row["cell"]][row["metric"]] = Estimate(*numbers)
    return estimates


def _read_layers() -> dict[tuple[str, str], list[LayerTime]]:
    layers = defaultdict(list)
    for row in read_table(LAYERS_CSV).to_dict("records") if LAYERS_CSV.exists() else []:
        layers[row["benchmark"], row["cell"]].append(LayerTime.model_validate(row))
    return layers


def _group(notices: list[Notice], names: dict[str, str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = defaultdict(list)
    for notice in dict.fromkeys(notices):
        grouped[notice.text] += [names[notice.cell]] if notice.cell else []
    return grouped
