"""Finds the warm-up among the first times that a log prints."""

import math
import statistics
from collections.abc import Sequence
from itertools import takewhile

# A time is slow if it is this much over the median, and this many standard deviations too.
_SLOWER_BY = 0.1
_DEVIATIONS = 3
_DEVIATION_PER_MAD = 1.4826
# Slow times within this factor of each other are taken to have one cause.
_ALIKE_WITHIN = 1.5
_SHORT_WARM_UP = 5


def warm_up_length(times: Sequence[float]) -> int:
    """Count the leading times that are warm-up: they are slower than the run, and do not come back.

    The warm-up is at most a tenth of the times, or up to five if that is at most a third. A longer slow start
    is part of the run. A time is infinite where a rate was printed as 0, before there was one.
    """
    unset = len(list(takewhile(math.isinf, times)))
    if unset == len(times):
        return 0
    times = times[unset:]
    longest = max(min(len(times) // 3, _SHORT_WARM_UP), len(times) // 10)
    limit = _slow_from(times)
    while (length := len(list(takewhile(limit.__lt__, times)))) > longest:
        limit = _slow_from(times[:length])
    later = [time for time in times[length:] if time > limit]
    while length and any(1 / _ALIKE_WITHIN < time / times[length - 1] < _ALIKE_WITHIN for time in later):
        length -= 1
    return unset + length


def _slow_from(times: Sequence[float]) -> float:
    """Return the time above which one counts as slow beside these."""
    median = statistics.median(times)
    if not 0 < median < math.inf:
        return math.inf
    deviation = _DEVIATION_PER_MAD * statistics.median(abs(time - median) for time in times)
    return median + max(_SLOWER_BY * median, _DEVIATIONS * deviation)
