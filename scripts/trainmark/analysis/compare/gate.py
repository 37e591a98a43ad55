"""Judges whether a cell has changed, against the noise of its repeats."""

import math
import statistics
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from trainmark.analysis.compare.comparison import Change, Verdict
from trainmark.analysis.stats.intervals import LogDifference, holm, log_difference, quantile
from trainmark.messages.analysis import Breakage, Untested
from trainmark.schema.diagnostic import Diagnostic

_LEVEL = 0.05
_CONFIDENCE = 0.9
_POWER = 0.8
# In rounds, no cell is judged before it has had this many.
_FIRST_LOOK = 3
# An inconclusive cell does not pass if it looks slower by more than this many thresholds.
_DOUBTFUL = 3
_ADVISED_REPEATS = 5
# Fisher's test cannot tell 1 of 5 from 4 of 5, so a rise by more than this share counts too.
_CLEAR_RISE = Fraction(1, 3)


class Samples(NamedTuple):
    label: str
    old: Sequence[float]
    new: Sequence[float]
    higher_is_better: bool = True
    # Of new over old, if their runs were paired.
    paired: LogDifference | None = None


def clearly_more_fail(old: tuple[int, int], new: tuple[int, int]) -> bool:
    """Tell whether the new side fails more often. Each side is its failed repeats, and all its repeats."""
    failed, total = old[0] + new[0], old[1] + new[1]
    as_many = sum(
        math.comb(failed, k) * math.comb(total - failed, new[1] - k) for k in range(new[0], new[1] + 1)
    )
    p_value = as_many / math.comb(total, new[1])
    return p_value < _LEVEL or Fraction(*new) - Fraction(*old) > _CLEAR_RISE


def judge(cells: Sequence[Samples], threshold: float, in_rounds: bool = False) -> list[Change]:
    """Give each cell its verdict. `in_rounds` is for cells that are repeated until they have one."""
    described = [_describe(samples, in_rounds) for samples in cells]
    tested = [
        (change, difference, samples.higher_is_better)
        for (change, difference), samples in zip(described, cells, strict=True)
        if difference
    ]
    shares = [_share_of_level(min(change.repeats)) if in_rounds else 1.0 for change, _, _ in tested]

    def significant(sign: int) -> set[int]:
        p_values = [each._replace(centre=sign * each.centre).p_value_less() for _, each, _ in tested]
        if not in_rounds:
            return holm(p_values, _LEVEL)
        # Bonferroni's, by which a cell that has its verdict keeps it while the others go on.
        return {position for position, p in enumerate(p_values) if p < _LEVEL * shares[position] / len(cells)}

    lower, higher = significant(1), significant(-1)
    for position, (change, difference, higher_is_better) in enumerate(tested):
        change.interval, share = difference.interval(_CONFIDENCE), shares[position]
        if not share:
            _leave_untested(change, Untested.NEEDS_MORE_ROUNDS(rounds=_FIRST_LOOK))
            continue
        low, high = difference.interval(1 - (1 - _CONFIDENCE) * share)
        change.detectable = _detectable(difference, len(tested) / share, threshold, higher_is_better)
        assert change.ratio
        if position in lower and change.ratio < 1 - threshold:
            change.verdict = Verdict.SLOWER if higher_is_better else Verdict.FASTER
        elif position in higher and change.ratio > 1 + threshold:
            change.verdict = Verdict.FASTER if higher_is_better else Verdict.SLOWER
        elif 1 - threshold <= low and high <= 1 + threshold:
            change.verdict = Verdict.SAME
    for (change, _), samples in zip(described, cells, strict=True):
        is_open = change.verdict is Verdict.INCONCLUSIVE and not change.blocks_gate
        if is_open and _apparent_slowdown(change, samples) > _DOUBTFUL * threshold:
            _leave_untested(change, _too_noisy(change, 100 * _DOUBTFUL * threshold, in_rounds))
    return [change for change, _ in described]


def _leave_untested(change: Change, reason: Diagnostic) -> None:
    change.blocks_gate, change.reason = True, reason


def _too_noisy(change: Change, percent: float, in_rounds: bool) -> Diagnostic:
    if in_rounds:
        return Untested.ROUNDS_TOO_NOISY(percent=percent)
    return Untested.REPEATS_TOO_NOISY(percent=percent, repeats=max(_ADVISED_REPEATS, 2 * min(change.repeats)))


def _apparent_slowdown(change: Change, samples: Samples) -> float:
    """Take the worse of the estimate and the ratio of the medians, since one absurd run can lift a mean."""
    before, after = statistics.median(samples.old), statistics.median(samples.new)
    ratios = change.ratio or 1, after / before if before > 0 else 1
    return 1 - min(ratios) if samples.higher_is_better else max(ratios) - 1


def _describe(samples: Samples, in_rounds: bool) -> tuple[Change, LogDifference | None]:
    label, old, new, higher_is_better, paired = samples
    before, after = statistics.fmean(old), statistics.fmean(new)
    change = Change(label=label, old=before, new=after, repeats=(len(old), len(new)))
    if min(before, after) > 0:
        change.ratio = math.exp(paired.centre) if paired else after / before
    if difference := paired or log_difference(new, old):
        return change, difference
    if higher_is_better and min(old) > 0 >= min(new):
        change.verdict, change.reason = Verdict.BROKEN, Breakage.FELL_TO_ZERO()
    elif min(*old, *new) <= 0:
        _leave_untested(change, Untested.VALUES_NOT_POSITIVE())
    elif in_rounds:
        _leave_untested(change, Untested.NEEDS_MORE_ROUNDS(rounds=_FIRST_LOOK))
    else:
        _leave_untested(change, Untested.NEEDS_TWO_REPEATS(repeats=_ADVISED_REPEATS))
    return change, None


def _share_of_level(repeats: int) -> float:
    """Return the part of the test's level that the look after this round gets. All the parts add up to 1."""
    return (_FIRST_LOOK - 1) / (repeats * (repeats - 1)) if repeats >= _FIRST_LOOK else 0.0


def _detectable(difference: LogDifference, tests: float, threshold: float, higher_is_better: bool) -> float:
    """Return the smallest slowdown that would likely clear both the strictest test and the threshold."""
    bar = -math.log(1 - threshold) if higher_is_better else math.log(1 + threshold)
    significant = quantile(difference.degrees_of_freedom, 1 - _LEVEL / tests) * difference.error
    needed = min(
        10, max(bar, significant) + quantile(difference.degrees_of_freedom, _POWER) * difference.error
    )
    return 1 - math.exp(-needed) if higher_is_better else math.exp(needed) - 1
