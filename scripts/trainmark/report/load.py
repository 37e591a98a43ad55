"""Gathers what the report shows from the stages' files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, TypeVar

from trainmark.analysis.cells import Cell, collect_cells
from trainmark.analysis.intervals import Estimate
from trainmark.analysis.verdict import objections
from trainmark.report.colours import Colours
from trainmark.report.view import Row, Section, View
from trainmark.schema import labels
from trainmark.schema.files import LAYERS_CSV, RUNS_CSV, SUMMARY_CSV
from trainmark.schema.handover import Analysis, Extraction, LayerTime, Notice
from trainmark.store.tables import read_table


class _OfABenchmark(Protocol):
    @property
    def benchmark(self) -> str: ...


T = TypeVar("T", bound=_OfABenchmark)


def load_view(scratch: Path) -> View:
    extraction, analysis = Extraction.read(scratch), Analysis.read(scratch)
    plan = extraction.plan
    cells = collect_cells(plan, extraction, read_table(RUNS_CSV))
    rows, colours, sections = _rows(cells, analysis), Colours(), []
    series, checks, history = _apart(analysis.series), _apart(analysis.checks), _apart(extraction.history)
    notices = _apart(plan.notices + extraction.notices + analysis.notices)
    for name, entries in labels.by_benchmark(plan.entries).items():
        own, names = {entry.cell: rows[name, entry.cell] for entry in entries}, labels.cell_labels(entries)
        for cell, row in own.items():
            # In the label, so that no table, plot or finding shows its numbers without it.
            row.label = f"{names[cell]} ({row.cell.survivors})" if row.cell.survivors else names[cell]
        _colour(list(own.values()), colours)
        section = Section(
            name,
            list(own.values()),
            series=[[own[cell] for cell in each.cells] for each in series[name]],
            notices=_group([notice for notice in notices[name] if not notice.is_finding], names),
            alerts=list(dict.fromkeys(notice.text for notice in notices[name] if notice.is_finding)),
            checks=[(own[check.cell], check) for check in checks[name]],
            history=[(own[past.planned_cell], past) for past in history[name]],
        )
        sections.append(section)
    against = objections(cells, plan, extraction.conformance, analysis)
    return View(sections, extraction.conformance, analysis.comparisons, against, bool(plan.checking))


def _apart(items: Iterable[T]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.benchmark].append(item)
    return groups


def _rows(cells: list[Cell], analysis: Analysis) -> dict[tuple[str, str], Row]:
    estimates, layers = _read_estimates(), _read_layers()
    diagnoses = {(each.benchmark, each.cell): each for each in analysis.diagnoses}
    keyed = {(cell.entry.benchmark, cell.entry.cell): cell for cell in cells}
    return {
        key: Row(cell, "", estimates[key], layers[key], diagnoses.get(key)) for key, cell in keyed.items()
    }


def _colour(rows: list[Row], colours: Colours) -> None:
    names = labels.series_labels([row.cell.entry for row in rows])
    # With the model, so that the same words about another model get another colour.
    keys = [f"{row.cell.entry.columns.get('model')} {names[row.id]}" for row in rows]
    chosen = colours.for_benchmark(keys)
    for row, key in zip(rows, keys, strict=True):
        row.series_label, row.colour = names[row.id], chosen[key]


def _read_estimates() -> dict[tuple[str, str], dict[str, Estimate]]:
    estimates: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
    for row in read_table(SUMMARY_CSV):
        if row["metric"]:
            numbers = [float(row[name]) for name in ("value", "ci_low", "ci_high") if row[name]]
            estimates[row["benchmark"], row["cell"]][row["metric"]] = Estimate(*numbers)
    return estimates


def _read_layers() -> dict[tuple[str, str], list[LayerTime]]:
    layers = defaultdict(list)
    for row in read_table(LAYERS_CSV) if LAYERS_CSV.exists() else []:
        layers[row["benchmark"], row["cell"]].append(LayerTime.model_validate(row))
    return layers


def _group(notices: list[Notice], names: dict[str, str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = defaultdict(list)
    for text, cell in dict.fromkeys((notice.text, notice.cell) for notice in notices):
        grouped[text] += [names[cell]] if cell else []
    return grouped
