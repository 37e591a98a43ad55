"""Warns where a plain average, which a config asked for, misrepresents the run."""

import re
import statistics

from trainmark.config.metrics.units import direction, is_rate
from trainmark.extract.logs.reduce import Reducer
from trainmark.messages.extract import LogNotice
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import Metric

_RATES_DIFFER = 0.02
_OUTLIERS_MATTER = 0.05
# A value is an outlier if it is this many times the median, or the median this many times it.
_FAR = 1.5
_MOST_OUTLIERS = 1 / 3
_RATE_IN_PATTERN = re.compile(
    r"[a-z]/s(?:ec|econd)?(?![a-z])|per[ _]?sec|throughput|speed|flops|(?<![a-z])[twfsi]ps(?![a-z])"
    r"|(?<![a-z_])(?<!learning )(?<!error )rate"
)
# These fall or rise as training goes on, so that some are always far from the others.
_OF_LEARNING = re.compile(r"loss|perplexity|ppl|accuracy|(?<![a-z])(?:acc|lr)(?![a-z])|learning|norm|error")


def misleading_average(name: str, metric: Metric, values: Reducer) -> Diagnostic | None:
    """Return a notice if the average overstates rates, or if a few outliers have moved it."""
    low, high = values.extremes
    if values.count < 2 or not (harmonic := values.harmonic_mean) or _OF_LEARNING.search(name.lower()):
        return None
    mean, median = values.result(), statistics.median(values.sample)

    def shown(value: float) -> str:
        return f"{value * metric.scale:.4g} {metric.unit}".rstrip()

    is_a_rate, has_outliers = _is_a_rate(name, metric), _is_moved_by_outliers(mean, median, values.sample)
    if is_a_rate and mean > harmonic * (1 + _RATES_DIFFER) and not (has_outliers and mean > median):
        return LogNotice.AVERAGE_OF_RATES(metric=name, mean=shown(mean), harmonic=shown(harmonic))
    if not has_outliers:
        return None
    farthest = shown(high if mean > median else low)
    if is_a_rate or (mean < median and not direction(name, metric.unit, metric.better)):
        return LogNotice.OUTLIERS_CARRY_MEAN_RATE(
            metric=name, mean=shown(mean), median=shown(median), farthest=farthest, harmonic=shown(harmonic)
        )
    return LogNotice.OUTLIERS_CARRY_MEAN(
        metric=name, mean=shown(mean), median=shown(median), farthest=farthest
    )


def _is_a_rate(name: str, metric: Metric) -> bool:
    better = direction(name, metric.unit, metric.better)
    if better == "lower" or metric.unit == "%":
        return False
    return is_rate(metric.unit) or bool(_RATE_IN_PATTERN.search(f"{name} {metric.pattern}".lower()))


def _is_moved_by_outliers(mean: float, median: float, sample: list[float]) -> bool:
    usual = [value for value in sample if median / _FAR < value < median * _FAR]
    if len(sample) - len(usual) > len(sample) * _MOST_OUTLIERS:
        return False
    without_them = statistics.fmean(usual)
    return abs(mean - without_them) > without_them * _OUTLIERS_MATTER
