"""Holds each machine's cells against their twins on an earlier machine."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from trainmark.analysis import peers
from trainmark.analysis.compare.compared_cells import ComparedCell, compared_cells
from trainmark.analysis.compare.differences import changed_settings, differences
from trainmark.analysis.compare.matching import Pairs, match_by_axes, match_by_settings
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.extract.runs.reduction import why_reduced_differently
from trainmark.report.sentences import figures, wording
from trainmark.schema.columns import MACHINE

_MOST_DIFFERENCES = 12


def compare_machines(section: Section, runs: pd.DataFrame) -> list[str]:
    """Gives the cells their twins and their ratios to them. Returns the findings."""
    machines = list(dict.fromkeys(row.planned.machine for row in section.rows))
    if len(machines) < 2 or not section.main_metrics:
        return []
    metrics, rows, findings = section.main_metrics, {row.id: row for row in section.rows}, []
    own = runs[runs["benchmark"] == section.name]
    sides = {m: compared_cells(own[own[MACHINE] == m].drop(columns=MACHINE), metrics[0]) for m in machines}
    for row in section.rows:
        row.ratios = {}  # a column of ratios has one meaning
    for first, second in combinations(machines, 2):
        pairs = match_by_settings(sides[first], sides[second])
        pairs |= match_by_axes(sides[first], sides[second], pairs)
        pairs = {a: b for a, b in pairs.items() if a.values and b.values and not rows[b.id].twin}
        unlike = {a: _why_no_ratio(a, b, rows, metrics[0]) for a, b in pairs.items()}
        findings += [f"No ratio of {second} to {first}: {why}" for why in sorted(set(unlike.values())) if why]
        pairs = {a: b for a, b in pairs.items() if not unlike[a]}
        twins = [rows[new.id] for new in pairs.values()]
        for old, row in zip(pairs, twins, strict=True):
            row.twin = twin = rows[old.id]
            row.ratios = {m: peers.ratio_of(row, twin, m) for m in metrics if peers.can_divide(row, twin, m)}
        if compared := [row for row in twins if metrics[0] in row.ratios]:
            findings += [
                f"{second} against {first}: {_outcome(compared, metrics[0])}",
                *_caveats(pairs),
            ]
        elif first == machines[0] and not unlike:
            findings.append(
                f"No cell of {second} has a twin with numbers on {first}. Run one config on both."
            )
    return findings


def _why_no_ratio(old: ComparedCell, new: ComparedCell, rows: dict[str, MeasuredCell], metric: str) -> str:
    before, after = rows[old.id], rows[new.id]
    if _starts(before) & _starts(after):
        return "both folders hold the same runs, as after a copy. Delete results/ in one, and measure there."
    if before.is_stale != after.is_stale:
        return "one of them has stale results. Measure these again."
    if before.conditions.has_another_method(after.conditions):
        return "trainmark's method has changed between them. Measure both with one release of trainmark."
    return why_reduced_differently(metric, old.reduce, new.reduce)


def _outcome(rows: list[MeasuredCell], metric: str) -> str:
    ratios = [row.ratios[metric].estimate for row in rows]
    size = figures.times(ratios[0]) if len(rows) == 1 else figures.span([each.value for each in ratios])
    what = f"{size} the {wording.title(metric)}"
    if all(each.low is None for each in ratios):
        return f"{what}, from single runs."
    above, below = sum((r.low or 0) > 1 for r in ratios), sum((r.high or 1) < 1 for r in ratios)
    if not (above or below):
        return f"{what}; the runs cannot tell the machines apart."
    counts = [f"{word} in {count}" for word, count in (("higher", above), ("lower", below)) if count]
    return f"{what}." if len(rows) == 1 else f"{what}; clearly {' and '.join(counts)} of {len(rows)} cells."


def _caveats(pairs: Pairs) -> Iterator[str]:
    if changed := sorted({name for old, new in pairs.items() for name in changed_settings(old, new)}):
        yield f"Their cells also differ in {' and '.join(changed)}, which is part of that."
    found = differences(pairs)
    more = [f"and {len(found) - _MOST_DIFFERENCES} more"] if found[_MOST_DIFFERENCES:] else []
    yield f"What differs: {'; '.join(found[:_MOST_DIFFERENCES] + more) or 'nothing that was recorded'}."


def _starts(row: MeasuredCell) -> set[str]:
    """A log's time is that of its file, which says nothing about where it was written."""
    return set() if row.planned.files else {record.started for record in row.counted.values()}
