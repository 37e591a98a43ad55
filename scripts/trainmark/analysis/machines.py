"""Holds each machine's cells against their twins on the reference machine, in a report of several folders."""

import pandas as pd

from trainmark.analysis import peers
from trainmark.analysis.compare.compared_cells import ComparedCell, compared_cells
from trainmark.analysis.compare.differences import changed_settings, differences
from trainmark.analysis.compare.matching import Pairs, match_by_axes, match_by_settings
from trainmark.analysis.compare.refusals import why_reduced_differently
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import MachineComparison, Section
from trainmark.messages.analysis import MachineRefusal
from trainmark.schema.columns import MACHINE
from trainmark.schema.diagnostic import Diagnostic
from trainmark.workloads import workload_of


def compare_machines(section: Section, runs: pd.DataFrame, first: str) -> list[MachineComparison]:
    """Give the cells their twins on the machine `first` and their ratios to them, and compare the machines.

    No other machine stands in for a cell that `first` lacks, since a column of ratios has one meaning.
    """
    machines = list(dict.fromkeys(row.planned.machine for row in section.rows))
    if len(machines) < 2 or not section.main_metrics:
        return []
    metric, rows, found = section.main_metrics[0], {row.id: row for row in section.rows}, []
    own = runs[runs["benchmark"] == section.name]
    sides = {
        name: compared_cells(own[own[MACHINE] == name].drop(columns=MACHINE), metric) for name in machines
    }
    for row in section.rows:
        row.ratios = {}
    for second in (name for name in machines if name != first):
        pairs = _twins(sides[first], sides[second]) if first in sides else {}
        matched = set(pairs.values())
        refusals = {old: why for old, new in pairs.items() if (why := _why_no_ratio(old, new, rows))}
        pairs = {old: new for old, new in pairs.items() if old not in refusals}
        for old, new in pairs.items():
            row, twin = rows[new.id], rows[old.id]
            row.twin = twin
            peers.add_ratios([row], twin, section.main_metrics)
        comparison = MachineComparison(
            first,
            second,
            twins=[rows[new.id] for new in pairs.values()],
            refusals=sorted(set(refusals.values()), key=str),
            changed_settings=sorted({name for pair in pairs.items() for name in changed_settings(*pair)}),
            differences=differences(pairs),
            without_twin=[rows[new.id] for new in sides[second] if new.numbers and new not in matched],
        )
        found.append(comparison)
    return found


def _twins(reference: list[ComparedCell], cells: list[ComparedCell]) -> Pairs:
    pairs = match_by_settings(reference, cells)
    pairs |= match_by_axes(reference, cells, pairs)
    return {old: new for old, new in pairs.items() if old.numbers and new.numbers}


def _why_no_ratio(old: ComparedCell, new: ComparedCell, rows: dict[str, MeasuredCell]) -> Diagnostic | None:
    before, after = rows[old.id], rows[new.id]
    if _start_times(before) & _start_times(after):
        return MachineRefusal.FOLDERS_SHARE_RUNS()
    if before.is_stale != after.is_stale:
        return MachineRefusal.FOLDER_IS_STALE()
    if before.conditions.has_another_method(after.conditions):
        return MachineRefusal.FOLDERS_DIFFER_IN_METHOD()
    return why_reduced_differently(old.metric, old.reduce, new.reduce)


def _start_times(row: MeasuredCell) -> set[str]:
    # A log's time is that of its file, which says nothing about where it was written.
    return {run.started for run in row.counted.values()} if workload_of(row.planned).starts_runs else set()
