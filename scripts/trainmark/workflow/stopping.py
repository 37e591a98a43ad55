"""Gives further repeats to the cells whose intervals are still too wide."""

from dataclasses import replace

from trainmark.analysis.cells import collect_cells
from trainmark.analysis.stats.precision import further_repeats
from trainmark.extract.extraction import extract
from trainmark.schema.plan import Plan
from trainmark.store import Store


def add_repeats(plan: Plan, store: Store) -> None:
    """From the same numbers as the report will show."""
    cells = collect_cells(extract(replace(plan, baseline=None, conformance=[]), store, with_history=False))
    further = further_repeats(cells)
    for planned, cell in zip(plan.cells, cells, strict=True):
        planned.repeats += further.get(cell, 0)
