"""Joins the repeats of each cell."""

from collections import defaultdict
from typing import Any

import pandas as pd

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.schema.columns import CELL_KEY
from trainmark.schema.extraction import Extraction
from trainmark.schema.run import hardware_models
from trainmark.schema.status import WITH_NUMBERS, most_runs_failed


def counted_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows from which the cells get their values.

    They are those of the good runs that had the same processor and GPU models as the newest one of their
    cell. A cell most of whose runs failed has none.
    """
    failing = [key for key, rows in by_cell(runs, "repeat", "status").items() if _has_failed(rows)]
    good = runs[runs["status"].isin(WITH_NUMBERS) & ~pd.MultiIndex.from_frame(runs[CELL_KEY]).isin(failing)]
    if "hardware" not in good:
        return good
    newest_first = good.sort_values("started", ascending=False, kind="stable") if "started" in good else good
    models = newest_first["hardware"].map(lambda text: hardware_models(facts_in(text)))
    newest = models.groupby([newest_first[name] for name in CELL_KEY]).transform("first")
    return newest_first[models == newest].sort_index()


def _has_failed(rows: list[tuple[Any, ...]]) -> bool:
    """A run has a row for each of its metrics, and counts once."""
    return most_runs_failed(status for _, status in set(rows))


def facts_in(text: str) -> dict[str, str]:
    """Of the columns `hardware` and `software`."""
    return {name: value for name, _, value in (pair.partition("=") for pair in text.split("; ")) if name}


def by_cell(table: pd.DataFrame, *columns: str) -> dict[tuple[str, str], list[tuple[Any, ...]]]:
    """For each cell, its rows in these columns. A DataFrame for each cell would take seconds."""
    rows = [tuple(row) for row in table.reindex(columns=columns, fill_value="").to_numpy(object).tolist()]
    groups: Any = table.groupby(CELL_KEY, sort=False).indices
    return defaultdict(list, {key: [rows[position] for position in groups[key]] for key in groups})


def collect_cells(extraction: Extraction) -> list[MeasuredCell]:
    details, cells = defaultdict(list), []
    same_work: dict[object, list[MeasuredCell]] = defaultdict(list)
    for detail in extraction.details:
        details[detail.benchmark, detail.cell].append(detail)
    probes = defaultdict(list)
    for probe in extraction.probes:
        probes[probe.benchmark, probe.planned_cell].append(probe)
    counted = by_cell(counted_runs(extraction.runs), "repeat", "metric", "value", "unit")
    for planned in extraction.plan.cells:
        runs, rows = details[planned.benchmark, planned.id], counted[planned.benchmark, planned.id]
        repeats = {repeat for repeat, *_ in rows}
        cell = MeasuredCell(
            planned, runs, {r.repeat: r.record for r in runs if r.repeat in repeats and r.record}
        )
        for repeat, metric, value, unit in rows:
            if metric:
                cell.samples.setdefault(metric, {})[repeat], cell.units[metric] = value, unit
        cells.append(cell)
        cell.probes = probes[planned.benchmark, planned.id]
        cell.same_work = same_work[planned.work, planned.machine]
        cell.same_work.append(cell)
    return cells
