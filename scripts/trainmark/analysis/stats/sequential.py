"""Judges a ratio after each round, in such a way that stopping at the first answer keeps it honest."""

import math
from typing import NamedTuple

from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import confidence_for
from trainmark.analysis.stats.paired import PairedRatio

# The spread of two rounds is too often small by chance.
FEWEST_ROUNDS = 3
# A difference must stand out at this share of the interval's error rate, since it gets a look in every round.
_ERROR_OF_A_DIFFERENCE = 0.25
# A smaller share of the precision that was asked for is no difference, however steady the runs are.
_SMALLEST_DIFFERENCE = 1 / 3


class JudgedRatio(NamedTuple):
    estimate: Estimate
    # Whether it stands apart from 1.
    differs: bool = False
    # Whether it is as precise as was asked, and leaves no doubt whether it differs.
    is_known: bool = False


def judge_ratio(ratio: PairedRatio, within: float, ratios: int = 1) -> JudgedRatio:
    """Give a ratio its interval. The error rate holds over all `ratios` that are judged beside each other."""
    difference, value = ratio.difference, math.exp(ratio.difference.centre)
    if ratio.n < 2:
        return JudgedRatio(Estimate(value))
    error = (1 - confidence_for(is_stopped_early=True)) / ratios
    estimate = Estimate(value, *difference.interval(1 - error))
    if ratio.n < FEWEST_ROUNDS:
        return JudgedRatio(estimate)

    def stands_out(error: float) -> bool:
        low, high = difference.interval(1 - error)
        return not low <= 1 <= high and abs(difference.centre) > _SMALLEST_DIFFERENCE * within

    differs = stands_out(_ERROR_OF_A_DIFFERENCE * error)
    return JudgedRatio(estimate, differs, is_within(estimate, within) and differs == stands_out(error))


def is_within(estimate: Estimate, share: float) -> bool:
    return estimate.high is not None and max(estimate.margins) <= share * estimate.value
