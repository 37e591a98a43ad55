"""Compares the runs of two tables, cell by cell."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import pandas as pd

from trainmark.analysis.compare.compared_cells import ComparedCell, compared_cells
from trainmark.analysis.compare.comparison import Change, Comparison, Verdict, first_few
from trainmark.analysis.compare.differences import changed_settings, differences
from trainmark.analysis.compare.gate import Samples, judge
from trainmark.analysis.compare.matching import Pairs, axes_of, match_by_axes, match_by_settings
from trainmark.analysis.compare.refusals import (
    breakage,
    cannot_run,
    missing,
    unit_change,
    without_a_ratio,
)
from trainmark.analysis.compare.speed import Speeds, work_per_step
from trainmark.analysis.compare.timed_cells import qualify, read_speeds
from trainmark.analysis.stats.intervals import LogDifference, mean_interval
from trainmark.config.metrics.units import conversion, direction
from trainmark.messages.analysis import CellWarning, ComparisonNote, Untested
from trainmark.messages.errors import UserError, suggest
from trainmark.messages.fastest import FastestMessage
from trainmark.messages.grouping import kind_of, size_of
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.fastest import SKIPPED_FACT

_LONGEST_VALUE = 60

# Of new over old, where the runs of the two are paired.
PairedDifference = Callable[[ComparedCell, ComparedCell], LogDifference | None]


class NoMatch(UserError):
    """No old cell has a partner."""


class SameRuns(UserError):
    """Nothing was measured between the two sides."""


def compare_runs(
    old_runs: pd.DataFrame,
    new_runs: pd.DataFrame,
    result: Comparison,
    better: str | None = None,
    by_axes: bool = True,
    paired: PairedDifference = lambda old, new: None,
    in_rounds: bool = False,
    across_hardware: bool = False,
    same_runs_pass: bool = False,
) -> Comparison:
    """Fill in `result`, which names the metric and the threshold.

    `same_runs_pass` is for a caller who has just checked that the new side's results are current. A cell
    that was not measured anew has then not changed.
    """
    metric = result.metric
    old, new = compared_cells(old_runs, metric), compared_cells(new_runs, metric)
    pairs, labels = _pairs(old, new, by_axes), _labels(old)
    timed = {before: found for before, after in pairs.items() if (found := read_speeds(before, after))}
    measured: Pairs = {}
    for before in _distinct(old, pairs):
        label, after = labels[before], pairs.get(before)
        if cannot_run(before, after) if after else not before.ok_repeats:
            continue
        if after is None:
            refused = missing(label, Untested.NO_MATCHING_CELL())
        elif change := without_a_ratio(label, before, after, across_hardware):
            refused = change
        elif _are_the_same_runs(before, after, in_all_metrics=False):
            reason = Untested.NOT_MEASURED_ANEW()
            refused = Change(label, reason=reason, blocks_gate=not same_runs_pass, can_be_dropped=True)
        elif before in timed and timed[before].refusal:
            refused = Change(label, reason=timed[before].refusal, blocks_gate=True)
        else:
            measured[before] = after
            continue
        refused.sides = before, after
        result.changes.append(refused)
    if not result.count(Verdict.BROKEN) and not any(
        a.numbers and b.numbers and not unit_change(a, b) for a, b in pairs.items()
    ):
        raise UserError(_why_nothing_is_compared(pairs, new_runs, metric))
    directions = _directions(measured, metric, better)
    samples = [
        _samples(labels[a], a, b, directions[a])._replace(paired=paired(a, b)) for a, b in measured.items()
    ]
    for change, (before, after) in zip(
        judge(samples, result.threshold, in_rounds), measured.items(), strict=True
    ):
        _describe(change, before, after, timed.get(before))
        result.changes.append(change)
    if len(metrics := {after.metric for after in measured.values()}) == 1:
        result.metric = metrics.pop()
    result.differences = differences(pairs)
    _add_own_differences(result.regressions)
    result.added_cells = len(new) - len(pairs)
    result.warnings = _warnings(pairs, labels)
    return result


def _add_own_differences(changes: list[Change]) -> None:
    for change in changes:
        old, new = change.sides
        change.differences = differences({old: new}) if old and new else []


def _describe(change: Change, old: ComparedCell, new: ComparedCell, speeds: Speeds | None) -> None:
    """Add to a judged cell what its values are of, and what qualifies them."""
    change.metric, change.unit, change.cells = new.metric, new.unit, (old.id, new.id)
    change.sides = old, new
    change.new_interval = mean_interval(new.numbers)[1:]
    change.samples_per_step = work_per_step(new, "samples_per_step")
    change.tokens_per_step = work_per_step(new, "tokens_per_step")
    change.caveats = list(_caveats(old, new))
    if speeds:
        qualify(change, speeds)


def _pairs(old: list[ComparedCell], new: list[ComparedCell], by_axes: bool) -> Pairs:
    pairs = match_by_settings(old, new)
    if by_axes:
        pairs |= match_by_axes(old, new, pairs)
    if not pairs:
        before, after = (first_few(set(_labels(cells, "model", "task").values())) for cells in (old, new))
        raise NoMatch(f"no cells match: old has {before}, and new has {after}. Run one config for both")
    if all(_are_the_same_runs(before, after, in_all_metrics=True) for before, after in pairs.items()):
        raise SameRuns(str(Untested.NOT_MEASURED_ANEW()))
    return pairs


def _distinct(old: list[ComparedCell], pairs: Pairs) -> list[ComparedCell]:
    """Keep one of the cells that several benchmarks share, if all of them read it alike."""
    first: dict[object, ComparedCell] = {}
    for cell in old:
        partner = pairs.get(cell)
        reading = partner and (partner.measurements, partner.unit, partner.better)
        first.setdefault((cell.measurements, reading), cell)
    return list(first.values())


def _why_nothing_is_compared(pairs: Pairs, new_runs: pd.DataFrame, metric: str) -> str:
    for old, new in pairs.items():
        if old.numbers and SKIPPED_FACT in new.facts:
            return f"the old winner cannot be compared: {FastestMessage.NOT_THE_WINNER_NOW()}"
        if old.numbers and (changed := unit_change(old, new)):
            return f"{metric} cannot be compared: {changed.cause}. Give both the same unit"
    known = [name for name in new_runs["metric"].unique() if name]
    hint = "Measure both sides" if metric in known else suggest(metric, known)
    failing = next((cell for pair in pairs.items() for cell in pair if cell.trouble), None)
    if failing and (metric in known or not known):
        tally = f"{failing.ok_repeats} of {failing.repeats} repeats ok"
        hint = f"A cell of {failing.benchmark} has {tally}, and one is {failing.trouble}"
    return f"no cell has {metric} on both sides. {hint}"


def _directions(pairs: Pairs, metric: str, flag: str | None) -> dict[ComparedCell, str]:
    """Return whether higher or lower is better, for each old cell.

    The flag speaks for the cells that do not say. It overrules those that do only if all say the same.
    """
    declared = {old: new.better or old.better for old, new in pairs.items()}
    overruling = flag if len(set(declared.values())) == 1 else None
    found = {}
    for old, new in pairs.items():
        if not (known := direction(new.metric, new.unit, overruling or declared[old] or flag)):
            raise UserError(
                f"it is not known whether a higher {metric} is better in {new.benchmark}. "
                "Pass --better higher or --better lower, or give the metric the key better"
            )
        found[old] = known
    return found


def _samples(label: str, old: ComparedCell, new: ComparedCell, better: str) -> Samples:
    factor = conversion(old.unit, new.unit)
    assert factor
    return Samples(label, [factor * value for value in old.numbers], new.numbers, better == "higher")


def _caveats(old: ComparedCell, new: ComparedCell) -> Iterator[Diagnostic]:
    for side, cell in (("old", old), ("new", new)):
        if cell.trouble:
            yield ComparisonNote.SIDE_IS_PARTIAL(side=side, good=cell.ok_repeats, total=cell.repeats)
    if changed := changed_settings(old, new):
        yield ComparisonNote.SETTINGS_CHANGED(names=" and ".join(changed))


def _warnings(pairs: Pairs, labels: dict[ComparedCell, str]) -> list[Diagnostic]:
    """Say each warning of the two tables once. Of those that differ only in numbers, the largest speaks."""
    groups = defaultdict(list)
    for old, new in pairs.items():
        for side, cell in (("Old side", old), ("New side", new)):
            for text in cell.warnings:
                warning = CellWarning.STORED_WARNING(text=text)
                groups[kind_of(warning)].append((warning, side, labels[old]))
    found = []
    for group in groups.values():
        warnings, sides, cells = map(set, zip(*group, strict=True))
        message = (
            ComparisonNote.WARNING_FOR_EXAMPLE if len(warnings) > 1 else ComparisonNote.WARNING_OF_A_SIDE
        )
        largest = max(sorted(warnings, key=str), key=size_of)
        where = "Both sides" if len(sides) > 1 else min(sides)
        found.append(message(sides=where, warning=str(largest), cells=first_few(cells)))
    return found


def _are_the_same_runs(old: ComparedCell, new: ComparedCell, in_all_metrics: bool) -> bool:
    """Tell whether both have the same runs, or one has only added repeats to those of the other."""
    before, after = (cell.all_measurements if in_all_metrics else cell.measurements for cell in (old, new))
    is_contained = before <= after or (after <= before and not new.trouble)
    return is_contained and not (new.has_stale_runs or breakage(old, new))


def _labels(cells: list[ComparedCell], *always: str) -> dict[ComparedCell, str]:
    """Name each cell by its axes. Long values are cut, unless two cells would then have the same name."""
    axes = axes_of(cells)

    def label(cell: ComparedCell, longest: int | None) -> str:
        names = dict.fromkeys([*always, *axes[cell.benchmark]])
        words = [f"{name}={cell.columns[name][:longest]}" for name in names if cell.columns.get(name)]
        return ": ".join(filter(None, [cell.benchmark, ", ".join(words)]))

    short = {cell: label(cell, _LONGEST_VALUE) for cell in cells}
    uses = Counter(short.values())
    return {cell: label(cell, None) if uses[text] > 1 else text for cell, text in short.items()}
