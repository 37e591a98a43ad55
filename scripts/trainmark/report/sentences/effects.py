"""Says what each setting of a grid does to speed, from the cells that differ in nothing else."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from trainmark.analysis import peers
from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.messages.errors import counted
from trainmark.plan import labels
from trainmark.report.finding import Finding, Link, Part
from trainmark.report.sentences import figures, wording
from trainmark.report.sentences.trust import MEASURED_APART, weak_basis
from trainmark.schema.columns import MACHINE, WORK_COLUMNS

# Up to so many values of a setting are each held against its first.
_FEW_VALUES = 4
_MOST_WINNERS = 4
_LONGEST_NAME = 80

# Cells that differ in one setting alone, by its value.
Group = dict[str, MeasuredCell]


class Effect(NamedTuple):
    """What one setting does."""

    # The largest ratio of speeds that the runs have shown.
    size: float
    summary: Finding
    details: list[Finding]


class _Ranking(NamedTuple):
    """The fastest and the slowest value in one group."""

    group: Group
    best: str
    worst: str
    # Whether the intervals put the best ahead of every other value.
    is_clear: bool
    # The speed of the best over that of the worst.
    gain: Estimate


def effects(section: Section) -> list[Effect]:
    """Return one effect for each setting that varies, the largest first."""
    found = [effect for facet in _facets(section) for effect in _effect(section, facet)]
    return sorted(found, key=lambda effect: -effect.size)


def _facets(section: Section) -> list[str]:
    if len(section.rows) < 3:  # of two cells, the leader's sentence says all
        return []
    first = section.rows[0].planned
    # Work is never ranked, and workers and machines have sentences of their own.
    left_out = [*WORK_COLUMNS, *labels.PLACEMENT, "seed", *([MACHINE] if first.machine else [])]
    left_out += ["command"] if first.label else []  # it is known by its label
    varying = labels.varying_columns([row.planned for row in section.rows])
    return [name for name in varying if name not in left_out]


def _effect(section: Section, facet: str) -> Iterator[Effect]:
    groups = peers.peer_groups(section.rows, facet)
    values = list(dict.fromkeys(value for group in groups for value in group))
    others = values[1:] if len(values) <= _FEW_VALUES else []
    pairwise = [effect for other in others for effect in _between(groups, facet, other, values[0])]
    if len(values) == 2:
        yield from pairwise
    elif rankings := [_ranking(group) for group in groups if _can_be_ranked(group)]:
        size, summary = _among(rankings, facet, len(values))
        yield Effect(size, summary, [effect.summary for effect in pairwise])


def _between(groups: list[Group], facet: str, other: str, first: str) -> Iterator[Effect]:
    """Say how two values compare, and in how many pairs of cells."""
    pairs = [(group[other], group[first]) for group in groups if {other, first} <= group.keys()]
    pairs = list(filter(peers.are_comparable, pairs))
    names = _name(facet, other), _name(facet, first)
    both_ways = (
        {a: peers.speed_ratio(a, b) for a, b in pairs},
        {b: peers.speed_ratio(b, a) for a, b in pairs},
    )
    ahead = [{cell: ratio.value for cell, ratio in way.items() if (ratio.low or 0) > 1} for way in both_ways]
    gains = ahead[0] | ahead[1]
    if gains and len(pairs) == 1:
        side = 0 if ahead[0] else 1
        faster, slower = (Link(names[each], pairs[0][each]) for each in (side, 1 - side))
        claim = f" is {figures.times(both_ways[side][faster.cell])} as fast as "
        closing = f"{_in_tokens(pairs)} with the other settings equal{_caveats(pairs)}"
        yield Effect(gains[faster.cell], Finding(faster, claim, slower, closing), [])
    elif gains:
        claims = [
            f"{names[side]} is {figures.span([*ratios.values()])} as fast as {names[1 - side]}"
            f"{_in_tokens(pairs)} in {len(ratios):,} of {len(pairs):,} pairs"
            for side, ratios in enumerate(ahead)
            if ratios
        ]
        rest = "; the runs cannot tell the others apart" if len(gains) < len(pairs) else ""
        cell = max(gains, key=gains.__getitem__)
        text = f"{'; '.join(claims)}{rest}. The largest gain was measured for "
        yield Effect(gains[cell], Finding(text, cell, _caveats(pairs)), [])
    elif pairs:
        yield Effect(1, Finding(f"The runs cannot tell {names[0]} from {names[1]}."), [])


def _can_be_ranked(group: Group) -> bool:
    return bool(fair_metric([*group.values()])) and peers.are_comparable(group.values())


def _ranking(group: Group) -> _Ranking:
    first = next(iter(group.values()))
    speeds = {
        name: 1 if cell is first else peers.speed_ratio(cell, first).value for name, cell in group.items()
    }
    best, *others = sorted(group, key=lambda name: -speeds[name])
    is_clear = all((peers.speed_ratio(group[best], group[other]).low or 0) > 1 for other in others)
    return _Ranking(group, best, others[-1], is_clear, peers.speed_ratio(group[best], group[others[-1]]))


def _among(rankings: list[_Ranking], facet: str, count: int) -> tuple[float, Finding]:
    """Name the fastest of several values, and the cell that gains most from it."""
    widest = max(rankings, key=lambda each: ((each.gain.low or 0) > 1, each.gain.value))
    pairs = [(each.group[each.best], each.group[each.worst]) for each in rankings]
    opening = f"Of {count:,} measured values of {facet}{_in_tokens(pairs) or ','} "
    best, gain = widest.group[widest.best], f"{figures.times(widest.gain)} the speed of "
    parts: list[Part]
    if rankings[1:]:
        parts = [f"{_winners(rankings, facet, count)} The largest difference: ", best, f" gave {gain}"]
    else:
        doubt = "" if widest.is_clear else ", but the runs cannot tell it from all others"
        parts = [best, f" {_claim(widest.is_clear)}{doubt}. It gave {gain}"]
    worst = Link(_name(facet, widest.worst), widest.group[widest.worst])
    size = widest.gain.value if (widest.gain.low or 0) > 1 else 1
    return size, Finding(opening, *parts, worst, _caveats(pairs))


def _winners(rankings: list[_Ranking], facet: str, count: int) -> str:
    """Count the groups that each value leads."""
    (best, wins), *others = Counter(each.best for each in rankings).most_common()
    total, unclear = len(rankings), sum(not each.is_clear for each in rankings)
    scope = f"{wins:,} of {total:,} combinations of the other settings"
    leads = [f"{_name(facet, best)} {_claim(not unclear)} in {scope}"]
    leads += [f"{_name(facet, value)} in {times:,}" for value, times in others]
    sentences = [f"{wording.shortened(leads, _MOST_WINNERS)}."]
    if unclear:
        sentences.append(f"In {counted(unclear, 'combination')}, the lead may be noise.")
    if short := sum(len(each.group) < count for each in rankings):
        sentences.append(f"In {counted(short, 'combination')}, not every value has a result.")
    return " ".join(sentences)


def _claim(is_clear: bool) -> str:
    return "is fastest" if is_clear else "had the highest measured speed"


def _name(facet: str, value: str) -> str:
    half = _LONGEST_NAME // 2
    return labels.named(
        facet, f"{value[:half]}…{value[-half:]}" if value[_LONGEST_NAME:] else value or "none"
    )


def _in_tokens(pairs: list[tuple[MeasuredCell, MeasuredCell]]) -> str:
    return ", counting tokens," if any(fair_metric(pair) != "throughput" for pair in pairs) else ""


def _caveats(pairs: list[tuple[MeasuredCell, MeasuredCell]]) -> str:
    """End a sentence, and add what weakens it."""
    are_together = all(peers.were_measured_together(*pair) for pair in pairs)
    return f".{'' if are_together else MEASURED_APART}{weak_basis(chain(*pairs))}"
