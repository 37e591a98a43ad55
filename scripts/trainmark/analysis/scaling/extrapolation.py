"""A model of scaling: how the worker-seconds that a sample takes grow with the number of workers."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

# What each doubling beyond the measurements may do to efficiency, whatever the trend so far.
_POSSIBLE_LOSS = 0.10
# Three points fix a curve only roughly, so the slow end lies this far beyond it.
_BEYOND_THE_CURVE = 1.25


class Point(NamedTuple):
    workers: int
    throughput: float
    # The share of a step that goes to communication and waiting, if there is a breakdown.
    overhead: float | None = None

    @property
    def cost(self) -> float:
        """Return the worker-seconds per sample, which ideal scaling keeps constant."""
        return self.workers / self.throughput


class Range(NamedTuple):
    value: float
    low: float
    high: float


def throughput_at(workers: int, points: Sequence[Point], is_strong: bool) -> Range:
    """Predict throughput from points with distinct worker counts, fewest first. Their noise is left out."""
    last = points[-1]
    if workers <= last.workers:
        return _between(workers, points)
    # A tree or ring costs about as much more with each doubling. A fixed batch follows Amdahl's law.
    overall = _growth(workers, points, [p.cost for p in points], float if is_strong else math.log2)
    has_breakdown = all(point.overhead is not None for point in points)
    growth = _growth_of_overhead(workers, points, is_strong) if has_breakdown else overall
    doublings = math.log2(workers / last.workers)
    worst = max(
        last.cost + 2 * max(growth, overall),
        last.cost + _BEYOND_THE_CURVE * _steepening_growth(workers, points, is_strong),
        last.cost / (1 - _POSSIBLE_LOSS) ** doublings,
    )
    return Range(workers / (last.cost + growth), workers / worst, workers / last.cost)


def _steepening_growth(workers: int, points: Sequence[Point], is_strong: bool) -> float:
    """Predict the growth of a sample's cost if each doubling has added more than the last, or else return 0.

    The cost follows a + b * workers ** power through the last three points. At the most, each worker adds the
    same time to a step. A steeper curve would turn noise, or one jump to a second node, into a collapse.
    """
    if len(points) < 3:
        return 0.0
    first, middle, last = points[-3:]
    earlier, later = middle.cost - first.cost, last.cost - middle.cost
    powers = np.linspace(0.01, 2 if is_strong else 1, 100)
    ratios = (last.workers**powers - middle.workers**powers) / (
        middle.workers**powers - first.workers**powers
    )
    if later <= max(0, earlier * ratios[0]):
        return 0.0
    power = np.interp(later / earlier, ratios, powers) if earlier > 0 else powers[-1]
    return float(
        later * (workers**power - last.workers**power) / (last.workers**power - middle.workers**power)
    )


def _between(workers: int, points: Sequence[Point]) -> Range:
    counts, costs = np.log2([point.workers for point in points]), [point.cost for point in points]
    below = next(point for point in reversed(points) if point.workers <= workers)
    above = next(point for point in points if point.workers >= workers)
    low, high = sorted(workers / point.cost for point in (below, above))
    return Range(workers / float(np.interp(math.log2(workers), counts, costs)), low, high)


def _growth_of_overhead(workers: int, points: Sequence[Point], is_strong: bool) -> float:
    """Predict the growth of a sample's cost if only a step's overhead grows, with each doubling."""

    def batch(count: int) -> float:
        return 1 / count if is_strong else 1.0

    per_step = [(point.overhead or 0) * point.cost * batch(point.workers) for point in points]
    expected = per_step[-1] + _growth(workers, points, per_step, math.log2)
    return expected / batch(workers) - per_step[-1] / batch(points[-1].workers)


def _growth(
    workers: int, points: Sequence[Point], values: Sequence[float], scale: Callable[[int], float]
) -> float:
    """Extrapolate along a line through the last value, fitted with more weight on the larger counts."""
    last = scale(points[-1].workers)
    slopes = [
        (values[-1] - value) / (last - scale(point.workers))
        for point, value in zip(points[:-1], values, strict=False)
    ]
    slope = float(np.average(slopes, weights=[point.workers for point in points[:-1]]))
    return max(0.0, slope) * (scale(workers) - last)
