"""Says what each setting of a grid does to the main metric, from the cells that differ in nothing else."""

from collections import Counter
from collections.abc import Collection, Iterator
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

    # The largest ratio that the runs have shown.
    size: float
    summary: Finding
    details: list[Finding]


class _Measure(NamedTuple):
    """The metric that values are ranked by.

    Only `throughput` is called a speed. A loss is none, and a shorter step may just be less work.
    """

    metric: str
    # Whether the best value has the smallest `ratio`. That is never so for a speed.
    prefers_less: bool

    @property
    def is_speed(self) -> bool:
        return self.metric == "throughput"

    @property
    def noun(self) -> str:
        return "speed" if self.is_speed else wording.title(self.metric)

    def ratio(self, cell: MeasuredCell, other: MeasuredCell) -> Estimate:
        if self.is_speed:
            return peers.speed_ratio(cell, other)
        return peers.ratio_of(cell, other, self.metric).estimate

    def lead(self, cell: MeasuredCell, other: MeasuredCell) -> Estimate:
        """Return a ratio that is above 1 if `cell` is the better."""
        return self.ratio(other, cell) if self.prefers_less else self.ratio(cell, other)

    def allows_ratios(self, cells: Collection[MeasuredCell]) -> bool:
        are_positive = all(cell.is_positive(self.metric) for cell in cells)
        return (
            are_positive and peers.are_comparable(cells) and not peers.count_other_steps(cells, self.metric)
        )

    def claim(self, is_clear: bool) -> str:
        extreme = "lowest" if self.prefers_less else "highest"
        if not is_clear:
            return f"had the {extreme} measured {self.noun}"
        return "is fastest" if self.is_speed else f"has the {extreme} {self.noun}"

    def comparing(self, size: str) -> str:
        return f"is {size} as fast as" if self.is_speed else f"gives {size} the {self.noun} of"

    def in_tokens(self, pairs: list[tuple[MeasuredCell, MeasuredCell]]) -> str:
        are_tokens = any(fair_metric(pair, self.metric) != self.metric for pair in pairs)
        return ", counting tokens," if are_tokens else ""


class _Ranking(NamedTuple):
    """The best and the worst value in one group."""

    group: Group
    best: str
    worst: str
    # Whether the intervals put the best ahead of every other value.
    is_clear: bool
    # The lead of the best over the worst.
    gain: Estimate


def effects(section: Section) -> list[Effect]:
    """Return one effect for each setting that varies, the largest first."""
    if not section.main_metrics:
        return []
    metric = section.main_metrics[0]
    better = next(row for row in section.rows if metric in row.estimates).better(metric)
    measure = _Measure(metric, prefers_less=metric != "throughput" and better == "lower")
    found = [effect for facet in _facets(section) for effect in _effect(section, facet, measure)]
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


def _effect(section: Section, facet: str, measure: _Measure) -> Iterator[Effect]:
    groups = peers.peer_groups(section.rows, facet, measure.metric)
    values = list(dict.fromkeys(value for group in groups for value in group))
    others = values[1:] if len(values) <= _FEW_VALUES else []
    pairwise = [effect for other in others for effect in _between(groups, facet, other, values[0], measure)]
    if len(values) == 2:
        yield from pairwise
    elif rankings := [_ranking(group, measure) for group in groups if _can_be_ranked(group, measure)]:
        size, summary = _among(rankings, facet, len(values), measure)
        yield Effect(size, summary, [effect.summary for effect in pairwise])


def _between(groups: list[Group], facet: str, other: str, first: str, measure: _Measure) -> Iterator[Effect]:
    """Say how two values compare, and in how many pairs of cells."""
    pairs = [(group[other], group[first]) for group in groups if {other, first} <= group.keys()]
    pairs = list(filter(measure.allows_ratios, pairs))
    names = _name(facet, other), _name(facet, first)
    both_ways = (
        {a: measure.ratio(a, b) for a, b in pairs},
        {b: measure.ratio(b, a) for a, b in pairs},
    )
    ahead = [{cell: ratio.value for cell, ratio in way.items() if (ratio.low or 0) > 1} for way in both_ways]
    gains = ahead[0] | ahead[1]
    if gains and len(pairs) == 1:
        side = 0 if ahead[0] else 1
        higher, lower = (Link(names[each], pairs[0][each]) for each in (side, 1 - side))
        claim = f" {measure.comparing(figures.times(both_ways[side][higher.cell]))} "
        closing = f"{measure.in_tokens(pairs)} with the other settings equal{_caveats(pairs)}"
        yield Effect(gains[higher.cell], Finding(higher, claim, lower, closing), [])
    elif gains:
        claims = [
            f"{names[side]} {measure.comparing(figures.span([*ratios.values()]))} {names[1 - side]}"
            f"{measure.in_tokens(pairs)} in {len(ratios):,} of {len(pairs):,} pairs"
            for side, ratios in enumerate(ahead)
            if ratios
        ]
        rest = "; the runs cannot tell the others apart" if len(gains) < len(pairs) else ""
        cell = max(gains, key=gains.__getitem__)
        what = "gain" if measure.is_speed else "ratio"
        text = f"{'; '.join(claims)}{rest}. The largest {what} was measured for "
        yield Effect(gains[cell], Finding(text, cell, _caveats(pairs)), [])
    elif pairs:
        scope = "" if measure.is_speed else f" in {measure.noun}"
        yield Effect(1, Finding(f"The runs cannot tell {names[0]} from {names[1]}{scope}."), [])


def _can_be_ranked(group: Group, measure: _Measure) -> bool:
    return bool(fair_metric(group.values(), measure.metric)) and measure.allows_ratios(group.values())


def _ranking(group: Group, measure: _Measure) -> _Ranking:
    first = next(iter(group.values()))
    leads = {name: 1 if cell is first else measure.lead(cell, first).value for name, cell in group.items()}
    best, *others = sorted(group, key=lambda name: -leads[name])
    is_clear = all((measure.lead(group[best], group[other]).low or 0) > 1 for other in others)
    return _Ranking(group, best, others[-1], is_clear, measure.lead(group[best], group[others[-1]]))


def _among(rankings: list[_Ranking], facet: str, count: int, measure: _Measure) -> tuple[float, Finding]:
    """Name the best of several values, and the cell that gains most from it."""
    widest = max(rankings, key=lambda each: ((each.gain.low or 0) > 1, each.gain.value))
    pairs = [(each.group[each.best], each.group[each.worst]) for each in rankings]
    opening = f"Of {count:,} measured values of {facet}{measure.in_tokens(pairs) or ','} "
    best, worst = widest.group[widest.best], Link(_name(facet, widest.worst), widest.group[widest.worst])
    gave = f" gave {figures.times(widest.gain)} the {measure.noun} of "
    parts: list[Part]
    if rankings[1:]:
        largest: list[Part] = [worst, gave, best] if measure.prefers_less else [best, gave, worst]
        parts = [f"{_winners(rankings, facet, count, measure)} The largest difference: ", *largest]
    else:
        doubt = "" if widest.is_clear else ", but the runs cannot tell it from all others"
        parts = [best, f" {measure.claim(widest.is_clear)}{doubt}. "]
        if measure.prefers_less:
            parts += ["That of ", worst, f" is {figures.times(widest.gain)} as high"]
        else:
            parts += [f"It{gave}", worst]
    size = widest.gain.value if (widest.gain.low or 0) > 1 else 1
    return size, Finding(opening, *parts, _caveats(pairs))


def _winners(rankings: list[_Ranking], facet: str, count: int, measure: _Measure) -> str:
    """Count the groups that each value leads."""
    (best, wins), *others = Counter(each.best for each in rankings).most_common()
    total, unclear = len(rankings), sum(not each.is_clear for each in rankings)
    scope = f"{wins:,} of {total:,} combinations of the other settings"
    leads = [f"{_name(facet, best)} {measure.claim(not unclear)} in {scope}"]
    leads += [f"{_name(facet, value)} in {times:,}" for value, times in others]
    sentences = [f"{wording.shortened(leads, _MOST_WINNERS)}."]
    if unclear:
        sentences.append(f"In {counted(unclear, 'combination')}, the lead may be noise.")
    if short := sum(len(each.group) < count for each in rankings):
        sentences.append(f"In {counted(short, 'combination')}, not every value has a result.")
    return " ".join(sentences)


def _name(facet: str, value: str) -> str:
    half = _LONGEST_NAME // 2
    return labels.named(
        facet, f"{value[:half]}…{value[-half:]}" if value[_LONGEST_NAME:] else value or "none"
    )


def _caveats(pairs: list[tuple[MeasuredCell, MeasuredCell]]) -> str:
    """End a sentence, and add what weakens it."""
    are_together = all(peers.were_measured_together(*pair) for pair in pairs)
    return f".{'' if are_together else MEASURED_APART}{weak_basis(chain(*pairs))}"
