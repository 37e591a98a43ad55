"""Joins the repeats of each planned cell."""

from collections import defaultdict

from trainmark.analysis.cell import rows_by_cell
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.schema.extraction import Extraction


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
