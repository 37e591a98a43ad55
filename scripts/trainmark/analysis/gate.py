"""Whether a cell has changed, judged against the noise of its repeats."""

import math
import statistics
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from trainmark.analysis.intervals import LogDifference, holm, log_difference, quantile
from trainmark.schema.comparison import Change

_LEVEL = 0.05
_CONFIDENCE = 0.9
_POWER = 0.8
# Fisher's test cannot tell 1 of 5 from 4 of 5, so a rise by more than this share counts too.
_CLEAR_RISE = Fraction(1, 3)


class Samples(NamedTuple):
    label: str
    old: Sequence[float]
    new: Sequence[float]
    higher_is_better: bool = True


def clearly_more_fail(old: tuple[int, int], new: tuple[int, int]) -> bool:
    """Each side is its failed repeats, and all its repeats."""
    failed, total = old[0] + new[0], old[1] + new[1]
    as_many = sum(
        math.comb(failed, k) * math.comb(total - failed, new[1] - k) for k in range(new[0], new[1] + 1)
    )
    p_value = as_many / math.comb(total, new[1])
    return p_value < _LEVEL or Fraction(*new) - Fraction(*old) > _CLEAR_RISE


def judge(cells: Sequence[Samples], threshold: float) -> list[Change]:
    changes, tested = [], []
    for label, old, new, higher_is_better in cells:
        before, after = statistics.fmean(old), statistics.fmean(new)
        change = Change(label=label, old=before, new=after, repeats=(len(old), len(new)))
        change.ratio = after / before if min(before, after) > 0 else None
        if difference := log_difference(new, old):
            tested.append((change, difference, higher_is_better))
        elif higher_is_better and min(old) > 0 >= min(new):
            change.verdict, change.remark = "broken", "it has fallen to zero"
        else:
            change.remark = "needs two repeats on each side, all above zero"
        changes.append(change)
    lower = holm([each.p_value_less() for _, each, _ in tested], _LEVEL)
    higher = holm([each._replace(centre=-each.centre).p_value_less() for _, each, _ in tested], _LEVEL)
    for position, (change, difference, higher_is_better) in enumerate(tested):
        low, high = change.interval = difference.interval(_CONFIDENCE)
        change.detectable = _detectable(difference, len(tested), threshold, higher_is_better)
        assert change.ratio
        if position in lower and change.ratio < 1 - threshold:
            change.verdict = "slower" if higher_is_better else "faster"
        elif position in higher and change.ratio > 1 + threshold:
            change.verdict = "faster" if higher_is_better else "slower"
        elif 1 - threshold <= low and high <= 1 + threshold:
            change.verdict = "same"
    return changes


def _detectable(difference: LogDifference, cells: int, threshold: float, higher_is_better: bool) -> float:
    """A slowdown has to clear both the test, at its strictest level, and the threshold."""
    bar = -math.log(1 - threshold) if higher_is_better else math.log(1 + threshold)
    significant = quantile(difference.degrees_of_freedom, 1 - _LEVEL / cells) * difference.error
    needed = min(
        10, max(bar, significant) + quantile(difference.degrees_of_freedom, _POWER) * difference.error
    )
    return 1 - math.exp(-needed) if higher_is_better else math.exp(needed) - 1
