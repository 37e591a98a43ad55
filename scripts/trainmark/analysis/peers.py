"""Computes ratios between the cells of one benchmark, and finds those that differ in one setting."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from trainmark.analysis.compare.speed import STEPS, timed_runs, why_steps_differ
from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import MeasuredCell, Ratio
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import confidence_for, ratio_interval
from trainmark.analysis.stats.paired import PairedRatio, paired_ratio
from trainmark.messages.analysis import CellWarning
from trainmark.schema.diagnostic import Diagnostic
from trainmark.workloads import workload_of

_SLOW_NODE = 0.95
_SLOW_NODE_IN_ONE_RUN = 0.9


def peer_groups(
    cells: list[MeasuredCell], facet: str, metric: str = "throughput"
) -> list[dict[str, MeasuredCell]]:
    """Group the cells that differ in nothing but the setting `facet`. Each group is keyed by its values."""
    groups: dict[object, dict[str, MeasuredCell]] = defaultdict(dict)
    for cell in cells:
        # A loss of zero is a result, and a speed of zero is none.
        if cell.is_positive(metric) if metric == "throughput" else metric in cell.estimates:
            ignored = facet, *workload_of(cell.planned).derived_columns
            others = tuple(each for each in cell.facets.items() if each[0] not in ignored)
            groups[others][cell.facets.get(facet, "")] = cell
    return [group for group in groups.values() if len(group) > 1]


def paired_difference(cell: MeasuredCell, reference: MeasuredCell, metric: str) -> PairedRatio | None:
    """Return their paired ratio, if turns link the two. One pair does not outweigh several repeats."""
    if not (cell.took_turns and reference.took_turns and reference in cell.same_work):
        return None
    found = paired_ratio({each.id: each.in_turns(metric) for each in cell.same_work}, cell.id, reference.id)
    fewest = min(len(cell.values(metric)), len(reference.values(metric)))
    return found if found and found.n >= min(2, fewest) else None


def ratio_of(cell: MeasuredCell, reference: MeasuredCell, metric: str = "throughput") -> Ratio:
    confidence = confidence_for(cell.planned.precision is not None)
    if paired := paired_difference(cell, reference, metric):
        ends = paired.difference.interval(confidence) if paired.n > 1 else (None, None)
        return Ratio(Estimate(math.exp(paired.difference.centre), *ends), paired.n, True, metric)
    values = cell.values(metric), reference.values(metric)
    return Ratio(ratio_interval(*values, confidence), min(map(len, values)), False, metric)


def add_ratios(group: list[MeasuredCell], reference: MeasuredCell, metrics: list[str]) -> None:
    """Give each cell of a group its ratios to the reference, all in the same rate."""
    fair = {name: fair_metric([reference, *group], name) for name in metrics}
    for cell in group:
        cell.ratios = {
            name: ratio_of(cell, reference, metric)
            for name, metric in fair.items()
            if can_divide(cell, reference, metric)
        }


def median_ratio(cell: MeasuredCell, reference: MeasuredCell, metric: str) -> float:
    """Take the median of the ratios within the turns that the two shared, or else divide their medians."""
    own, others = cell.in_turns(metric), reference.in_turns(metric)
    if paired_difference(cell, reference, metric) and (shared := own.keys() & others.keys()):
        return statistics.median(own[session] / others[session] for session in shared)
    return statistics.median(cell.values(metric)) / statistics.median(reference.values(metric))


def can_divide(cell: MeasuredCell, reference: MeasuredCell, metric: str) -> bool:
    are_positive = cell.is_positive(metric) and reference.is_positive(metric)
    are_alike = are_comparable([cell, reference]) and not count_other_steps([cell, reference], metric)
    return cell is not reference and are_positive and are_alike


def count_other_steps(cells: Iterable[MeasuredCell], metric: str) -> bool:
    """Tell whether the metric counts the steps of timed commands, and these may not be the same work."""
    sides = list(filter(None, map(timed_runs, cells))) if metric == STEPS else []
    return bool(sides and why_steps_differ(sides))


def are_comparable(cells: Iterable[MeasuredCell]) -> bool:
    """Tell whether the cells may be divided and ranked: no difference in their conditions is unwanted."""
    return all(a.allow_a_ratio(b) for a, b in combinations({cell.conditions for cell in cells}, 2))


def speed_ratio(cell: MeasuredCell, reference: MeasuredCell) -> Estimate:
    """Return how many times as fast a cell is, also where its `throughput` is a time."""
    return ratio_of(*as_speeds(cell, reference)).estimate


def as_speeds(cell: MeasuredCell, reference: MeasuredCell) -> tuple[MeasuredCell, MeasuredCell, str]:
    """Return the numerator, the denominator and the metric that tell how many times as fast a cell is."""
    metric = fair_metric([cell, reference]) or "throughput"
    return (reference, cell, metric) if cell.better(metric) == "lower" else (cell, reference, metric)


def were_measured_together(one: MeasuredCell, other: MeasuredCell) -> bool:
    """Tell whether the cells were paired, or most runs of each share an invocation with the other."""
    if paired_difference(one, other, one.headline):
        return True
    first, second = ([record.invocation for record in cell.counted.values()] for cell in (one, other))
    return all(2 * sum(each in b for each in a) > len(a) for a, b in ((first, second), (second, first)))


def slow_nodes(cells: list[MeasuredCell]) -> Iterator[tuple[MeasuredCell, Diagnostic]]:
    """Hold each node against the median of its peers, so that one fast node makes no other look slow."""
    for group in peer_groups(cells, "nodelist"):
        for name, cell in group.items():
            peers = sorted(
                (other for other in group.values() if can_divide(cell, other, "throughput")),
                key=lambda c: statistics.mean(c.values("throughput")),
                reverse=cell.better("throughput") == "lower",
            )
            if not peers:
                continue
            share = speed_ratio(cell, peers[(len(peers) - 1) // 2])
            if share.high is None:
                if len(peers) > 1 and share.value < _SLOW_NODE_IN_ONE_RUN:
                    yield cell, CellWarning.SLOW_NODE_IN_ONE_RUN(node=name, share=1 - share.value)
            elif share.high < 1 and share.value < _SLOW_NODE:
                yield cell, CellWarning.SLOW_NODE(node=name, share=1 - share.value)


def mode_ratios(cells: list[MeasuredCell]) -> tuple[str, list[tuple[MeasuredCell, Estimate]]]:
    """Return the mode that is the reference, and each other cell's speed over its peer in that mode."""
    groups = peer_groups(cells, "mode")
    modes = [mode for group in groups for mode in group]
    reference = "hybrid" if "hybrid" in modes or not modes else modes[0]
    peers = [(cell, group[reference]) for group in groups if reference in group for cell in group.values()]
    return reference, [(a, speed_ratio(a, b)) for a, b in peers if can_divide(a, b, "throughput")]
