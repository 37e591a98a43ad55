"""Finds where a series of positive values changes its level."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trainmark.analysis.result import Step
from trainmark.analysis.stats.intervals import quantile

# A level lasts for at least this many results.
_SHORTEST = 2
# Results that agree better than this do so by chance, or by rounding.
LEAST_NOISE = 0.0025
_SPIKE_DEVIATIONS = 4
_FEWEST_BEFORE_LATEST = 4
_MOST_CORRELATION = 0.8

Values = NDArray[np.float64]


def find_steps(values: Sequence[float], false_alarms: float) -> list[Step]:
    """Return the most steps that all pass a t-test, corrected for the places where each could be."""
    if len(values) < 2 * _SHORTEST:
        return []
    import ruptures  # takes a second, and most reports have no history

    logs = without_spikes(np.log(values))
    search = ruptures.KernelCPD(kernel="linear", min_size=_SHORTEST).fit(logs - logs.mean())
    for count in range(min(len(logs) // _SHORTEST - 1, 2 + len(logs) // 10), 0, -1):
        *starts, _ = map(int, search.predict(n_bkps=count))
        levels = np.split(logs, starts)
        noise, degrees_of_freedom = _noise(levels)
        # Chance makes two steps at once, up and down again, and those have many more places to be.
        places = math.comb(len(logs), min(count, 2))
        limit = noise * quantile(degrees_of_freedom, 1 - false_alarms / places / 2)
        if all(_distance(before, after) > limit for before, after in pairwise(levels)):
            means = pairwise(math.exp(level.mean()) for level in levels)
            return [Step(start, *pair) for start, pair in zip(starts, means, strict=True)]
    return []


def latest_departure(values: Sequence[float], steps: list[Step], false_alarms: float) -> Step | None:
    """Return the last value as a step, if it lies outside the prediction interval of the level before."""
    if len(values) <= _FEWEST_BEFORE_LATEST:
        return None
    levels = np.split(without_spikes(np.log(values))[:-1], [step.position for step in steps])
    noise, degrees_of_freedom = _noise(levels)
    if _distance(levels[-1], np.log(values[-1:])) <= noise * quantile(
        degrees_of_freedom, 1 - false_alarms / 2
    ):
        return None
    return Step(len(values) - 1, math.exp(levels[-1].mean()), values[-1])


def left_levels(
    values: Sequence[float], level: Sequence[float], change_starts: list[int], false_alarms: float
) -> list[int]:
    """Return the last index of each earlier level from which the present one differs by more than noise."""
    fitted = np.log(level).round(9)  # a trend's levels are equal only up to rounding
    moves, degrees_of_freedom = np.diff(fitted), len(values) - 1 - len(change_starts)
    noise = math.sqrt(noise_variance(without_spikes(np.log(values)) - fitted, degrees_of_freedom))
    limit = noise * quantile(degrees_of_freedom, 1 - false_alarms / 2)

    def is_left(index: int) -> bool:
        # Each change has passed its own test, which settles it unless a later one went the other way.
        if index in change_starts and (moves[index:] * moves[index] >= 0).all():
            return True
        return _distance(fitted[fitted == fitted[index]], fitted[fitted == fitted[-1]]) > limit

    return [index for index in map(int, np.flatnonzero(moves)) if is_left(index)]


def without_spikes(logs: Values) -> Values:
    """Replace single outliers by their neighbours' median: one bad night is no step, and must hide none."""
    noise = max(LEAST_NOISE, float(np.median(np.abs(np.diff(logs)))) / 0.6745 / math.sqrt(2))
    medians = np.pad(np.median(np.lib.stride_tricks.sliding_window_view(logs, 3), axis=1), 1, "edge")
    return np.where(np.abs(logs - medians) > _SPIKE_DEVIATIONS * noise, medians, logs)


def noise_variance(residuals: Values, degrees_of_freedom: int) -> float:
    """Return the variance of the noise, raised where a night resembles the one before and so tells less."""
    squares = max(LEAST_NOISE**2 * degrees_of_freedom, float(residuals @ residuals))
    correlation = min(max(0, float(residuals[1:] @ residuals[:-1]) / squares), _MOST_CORRELATION)
    return squares / degrees_of_freedom * (1 + correlation) / (1 - correlation)


def _noise(levels: list[Values]) -> tuple[float, int]:
    """Return the standard deviation within the levels, and its degrees of freedom."""
    degrees_of_freedom = sum(len(level) - 1 for level in levels)
    residuals = np.concatenate([level - level.mean() for level in levels])
    return math.sqrt(noise_variance(residuals, degrees_of_freedom)), degrees_of_freedom


def _distance(before: Values, after: Values) -> float:
    """Return the gap between two means, scaled so that its noise is that of a single value."""
    return abs(float(after.mean() - before.mean())) / math.sqrt(1 / len(before) + 1 / len(after))
