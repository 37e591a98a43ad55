"""Statistics over the repeats of a cell. A sample is a whole run."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

_CONFIDENCE = 0.95
# Iglewicz and Hoaglin's modified z-score. With few repeats it flags trifles, hence the two floors.
_OUTLIER_SCORE = 3.5 / 0.6745
_OUTLIER_SHARE = 0.1
_OUTLIER_REPEATS = 4


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    def times(self, factor: float) -> "Estimate":
        low, high = (None if bound is None else bound * factor for bound in (self.low, self.high))
        return Estimate(self.value * factor, low, high)


def mean_interval(values: Sequence[float]) -> Estimate:
    """The mean with Student's t interval."""
    mean = statistics.mean(values)
    if len(values) < 2:
        return Estimate(mean)
    margin = _t_quantile(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(mean, mean - margin, mean + margin)


def ratio_interval(numerator: Sequence[float], denominator: Sequence[float]) -> Estimate:
    """The ratio of the means, with Welch's interval on the logarithms. All values are positive."""
    ratio = statistics.mean(numerator) / statistics.mean(denominator)
    if min(len(numerator), len(denominator)) < 2:
        return Estimate(ratio)
    logs = [[math.log(value) for value in side] for side in (numerator, denominator)]
    variances = [statistics.variance(side) / len(side) for side in logs]
    if not any(variances):
        return Estimate(ratio, ratio, ratio)
    freedom = sum(variances) ** 2 / sum(v**2 / (len(s) - 1) for v, s in zip(variances, logs, strict=True))
    centre = statistics.mean(logs[0]) - statistics.mean(logs[1])
    margin = _t_quantile(freedom) * math.sqrt(sum(variances))
    return Estimate(ratio, math.exp(centre - margin), math.exp(centre + margin))


def outliers(values: Sequence[float]) -> list[int]:
    """The positions of values far from the others."""
    if len(values) < _OUTLIER_REPEATS:
        return []
    median = statistics.median(values)
    distances = [abs(value - median) for value in values]
    limit = max(_OUTLIER_SCORE * statistics.median(distances), _OUTLIER_SHARE * abs(median))
    return [position for position, distance in enumerate(distances) if distance > limit]


def _t_quantile(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + _CONFIDENCE) / 2))
