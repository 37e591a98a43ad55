"""Finds the cycles of a loop: its epochs, and heavy steps such as updates after accumulation, or saves.

Any run of steps that is a whole number of cycles long has their true share, wherever it begins.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

# A step is heavy if it exceeds a usual one by this share of a step, and by that share of the timed part.
_OF_A_STEP, _OF_THE_TIMED_PART = 0.25, 0.005
# Heavy steps without a fixed period look like noise, and so are waited for only from this share on.
_IRREGULAR_SHARE = 0.04
_TOLERATED_ERROR = 0.005
_MOST_KINDS = 3
# A step that was heavy once would come again at about twice its number.
_SECOND_OCCURRENCE = 2.2
# The timed part grows to the end of a first epoch of at most this many times its length.
_LONGEST_FIRST_EPOCH = 3
# No loop takes more than this many times the steps that it had taken when its seconds were over.
_MOST_GROWTH = 4


class _HeavySteps(NamedTuple):
    """Steps of about the same weight."""

    positions: list[int]
    excess_seconds: float

    @property
    def period(self) -> int:
        """The distance between them, or 0 unless most distances are the same."""
        distances = Counter(b - a for a, b in pairwise(self.positions))
        distance, count = max(distances.items(), key=lambda each: each[1], default=(0, 0))
        return distance if count > max(1, distances.total() / 2) else 0


class Cycles:
    """All steps of a loop so far. The timed ones are always the last."""

    def __init__(self) -> None:
        # A step that begins an epoch includes the time between the two.
        self.durations = array("f")
        # The positions of the steps that began an epoch, apart from the very first.
        self.epoch_starts: list[int] = []
        # The steps of an epoch as its loader states them, or 0.
        self.stated_epoch = 0
        self._most_steps = 0

    def length(self, steps: int, seconds: float) -> int:
        """Return the length of the cycle that matters to that many steps, which take that long."""
        periods = [(kind.excess_seconds, kind.period) for kind in self._heavy_steps(seconds) if kind.period]
        if self.epoch_starts:
            start = max(self.durations[each] for each in self.epoch_starts)
            epoch = max(b - a for a, b in pairwise([0, *self.epoch_starts]))
            periods.append((start - _lower_quartile(self.durations), epoch))
        elif 0 < self.stated_epoch <= _LONGEST_FIRST_EPOCH * steps:
            periods.append((math.inf, self.stated_epoch))
        # The heaviest decides, and the others join in where that keeps the cycle short.
        cycle, *others = [period for _, period in sorted(periods, reverse=True)] or [1]
        for period in others:
            if math.lcm(cycle, period) <= max(cycle, steps):
                cycle = math.lcm(cycle, period)
        return cycle

    def missing_steps(self, timed: int) -> int:
        """Return how many steps to add to the last `timed`, so that they hold whole cycles."""
        taken, seconds = len(self.durations), sum(self.durations[-timed:])
        if not 0 < timed <= taken:
            return 0
        self._most_steps = self._most_steps or _MOST_GROWTH * taken
        irregular = (self._missing_for(kind, timed, seconds) for kind in self._heavy_steps(seconds))
        missing = next(filter(None, irregular), 0) or -timed % self.length(timed, seconds)
        return missing if taken + missing <= self._most_steps else 0

    def _missing_for(self, kind: _HeavySteps, timed: int, seconds: float) -> int:
        """Return the steps after which heavy steps without a fixed period have their due share."""
        if kind.period or kind.excess_seconds < _IRREGULAR_SHARE * seconds:
            return 0
        first, last, taken = kind.positions[0], kind.positions[-1], len(self.durations)
        count = sum(each >= taken - timed for each in kind.positions)
        if first == last:
            return count and max(0, math.ceil(_SECOND_OCCURRENCE * (last + 1)) - taken)
        if not count and last < taken - timed:  # they belong to the warm-up, as compilations do
            return 0
        distance = (last - first) / (len(kind.positions) - 1)
        due = timed / distance
        if 0 <= (due - count) * kind.excess_seconds <= _TOLERATED_ERROR * seconds:
            return 0
        return round(max(count, math.ceil(due)) * distance) - timed

    def _heavy_steps(self, seconds: float) -> Iterator[_HeavySteps]:
        """Yield each kind of heavy step, the heaviest first. An epoch's start is held against the others."""
        usual = _lower_quartile(self.durations)
        usual_start = _lower_quartile([self.durations[each] for each in self.epoch_starts])
        usual_at = dict.fromkeys(self.epoch_starts, usual_start) | {0: math.inf}
        excess = {
            position: duration - base
            for position, duration in enumerate(self.durations)
            if duration - (base := usual_at.get(position, usual))
            > max(_OF_A_STEP * base, _OF_THE_TIMED_PART * seconds)
        }
        for _ in range(_MOST_KINDS):
            if excess:
                half = max(excess.values()) / 2
                positions = [n for n, each in excess.items() if each >= half]
                yield _HeavySteps(positions, fmean(map(excess.pop, positions)))


def _lower_quartile(durations: Sequence[float]) -> float:
    """Return what a usual step takes, where every second one may be heavy."""
    return sorted(durations)[len(durations) // 4] if durations else 0.0
