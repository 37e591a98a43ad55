"""Finds a gradual change in a series of positive values: a slope, which may have a level on either side."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainmark.analysis.history.change_points import LEAST_NOISE, Values, noise_variance, without_spikes
from trainmark.analysis.result import Step, Trend
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import quantile

_FEWEST_RESULTS = 8
# A change over fewer results is a step.
_SHORTEST = 7
_LEAST_CHANGE = 0.01
# A slope may start and end at so many places, spread over the series.
_MOST_PLACES = 60
# The slopes overlap, so that trying them all raises about as many false alarms as so many separate tests.
_SEPARATE_TESTS = 12
# Since a slope's ends are fitted too, it takes this quantile for the interval to hold 95% of the time.
_QUANTILE = 0.99
# A slope has one parameter more than a step. In doubt the step wins, since it points to one night.
_PRICE_OF_A_LENGTH = 3
_PRICE_OF_AN_END = 5


class Course(NamedTuple):
    """A series as one trend, and the steps that the trend does not explain."""

    trend: Trend
    steps: list[Step]
    # The fitted value at each result.
    level: list[float]


class _Fits(NamedTuple):
    """The least-squares fit of every slope, with a level of its own between any two steps."""

    starts: list[int]
    # For each slope: the change in logarithms, its squared error per variance, and the sum of squares left.
    changes: Values
    errors: Values
    squares: Values
    # The index of the best slope, and what it leaves unexplained.
    best: int
    residuals: Values


def find_trend(values: Sequence[float], steps: list[Step], false_alarms: float) -> Course | None:
    """Return a trend, if it passes a t-test and explains the values better than these steps alone.

    A search for steps takes a slope for a staircase, so the steps that the trend makes needless are dropped.
    """
    if len(values) < _FEWEST_RESULTS:
        return None
    logs, starts = without_spikes(np.log(values)), [step.position for step in steps]
    # A step must improve the fit by as much as the search for steps asks of it.
    price = quantile(len(logs) - 3, 1 - false_alarms / len(logs) / 2) ** 2

    def cost(residuals: Values, changes: int) -> float:
        variance = max(LEAST_NOISE**2, float(residuals @ residuals) / len(logs))
        return len(logs) * math.log(variance) + changes * len(logs) * math.log1p(price / (len(logs) - 3))

    fits = _fit(logs, starts)
    for step in sorted(steps, key=lambda each: abs(math.log(each.ratio))):
        without = _fit(logs, [start for start in fits.starts if start != step.position])
        if cost(without.residuals, 0) <= cost(fits.residuals, 1):
            fits = without
    with_trend = cost(fits.residuals, 1 + len(fits.starts)) + _PRICE_OF_A_LENGTH
    if starts and with_trend >= cost(_centred(logs, starts), len(starts)):
        return None
    degrees_of_freedom = len(logs) - 3 - len(fits.starts)
    variance, change = noise_variance(fits.residuals, degrees_of_freedom), float(fits.changes[fits.best])
    limit = quantile(degrees_of_freedom, 1 - false_alarms / _SEPARATE_TESTS / 2)
    if abs(change) <= max(_LEAST_CHANGE, limit * math.sqrt(variance * fits.errors[fits.best])):
        return None
    level = np.exp(logs - fits.residuals).tolist()
    start, end = _slopes(len(logs))[0][fits.best]
    ratio = _with_interval(fits, variance * quantile(degrees_of_freedom, _QUANTILE) ** 2)
    kept = [Step(position, level[position - 1], level[position]) for position in fits.starts]
    return Course(Trend(start, end, ratio), kept, level)


@lru_cache(maxsize=8)
def _slopes(count: int) -> tuple[list[tuple[int, int]], NDArray[np.float64]]:
    """Return the start and end of each slope to try, and its course from 0 to 1 over all results."""
    places = sorted({round(place) for place in np.linspace(0, count - 1, _MOST_PLACES)})
    spans = [(start, end) for start, end in combinations(places, 2) if end - start >= _SHORTEST]
    return spans, np.array([np.interp(np.arange(count), span, (0, 1)) for span in spans])


def _fit(logs: Values, starts: list[int]) -> _Fits:
    slopes, centred = _centred(_slopes(len(logs))[1], starts), _centred(logs, starts)
    errors = 1 / (slopes**2).sum(axis=1)
    changes = slopes @ centred * errors
    squares = centred @ centred - changes**2 / errors
    # A few lucky nights must not pass for the end of a decline.
    has_ended = _slopes(len(logs))[1][:, -2] == 1
    best = int((squares * np.exp(has_ended * _PRICE_OF_AN_END / len(logs))).argmin())
    return _Fits(starts, changes, errors, squares, best, centred - changes[best] * slopes[best])


def _centred(series: Values, starts: list[int]) -> Values:
    """Subtract from each value the mean of its level."""
    levels = (series[..., start:end] for start, end in pairwise([0, *starts, None]))
    return np.concatenate([level - level.mean(axis=-1, keepdims=True) for level in levels], axis=-1)


def _with_interval(fits: _Fits, slack: float) -> Estimate:
    """Return the change as a ratio. Its interval holds those of all slopes that fit nearly as well."""
    left = slack - (fits.squares - fits.squares.min())
    changes, margins = fits.changes[left > 0], np.sqrt((left * fits.errors)[left > 0])
    ends = fits.changes[fits.best], (changes - margins).min(), (changes + margins).max()
    return Estimate(*map(math.exp, ends))
