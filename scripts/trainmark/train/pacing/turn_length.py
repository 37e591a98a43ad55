"""Finds out whether turns make a loop faster than it is, and lengthens them until they do not.

A read from storage goes on while its process is stopped, so such a loop waits less in turns. This compares
waits and not rates, because the machine's drift changes the time that a step computes.
"""

import math
from collections import deque

from trainmark.schema.log_lines import WHOLE_RUN
from trainmark.train.pacing.interval import Interval

# The loop runs this long without a stop, so that a loader has used up the batches that it had in hand.
_UNBROKEN_SECONDS = 0.5
_FEWEST_TURNS = 2
_ALWAYS_BUSY = 0.95
# Turns that gain a loop more than the first share of its time are lengthened until they gain it the second.
_TOLERATED_GAIN, _AIMED_GAIN = 0.02, 0.01

# After its last stop, a loop that still gains this much is using up a backlog. It gets this long for that.
_BACKLOG_GAIN, _LONGEST_BACKLOG_SECONDS = 0.03, 10.0


class TurnLength:
    def __init__(self) -> None:
        # The least that a turn must last. It is infinite once the loop has to run without a stop.
        self.seconds = 0.0
        self.turns = 0
        self._unbroken: deque[Interval] = deque()
        self._in_turns = Interval()
        self._backlog_seconds = _LONGEST_BACKLOG_SECONDS

    @property
    def is_whole_run(self) -> bool:
        return self.seconds == math.inf

    def __str__(self) -> str:
        return WHOLE_RUN if self.is_whole_run else f"{self.seconds:.2g} s"

    @property
    def missing_seconds(self) -> float:
        """How much longer the loop should run without a stop, before its first turn."""
        return max(0.0, _UNBROKEN_SECONDS - sum(each.seconds for each in self._unbroken))

    def add_unbroken(self, interval: Interval) -> None:
        """Take note of steps that followed no stop. Only the latest are kept, since they are the warmest."""
        self._unbroken.append(interval)
        while sum(each.seconds for each in self._unbroken) - self._unbroken[0].seconds >= _UNBROKEN_SECONDS:
            self._unbroken.popleft()

    def add_turn(self, interval: Interval) -> None:
        self._in_turns += interval
        self.turns += 1

    def lengthen_if_needed(self, timed_seconds: float, is_last: bool = False) -> bool:
        """Tell whether the turns so far were too short, and so do not count."""
        if self.turns < (1 if is_last else _FEWEST_TURNS) or not self._unbroken:
            return False
        if (gain := _gain(sum(self._unbroken, Interval()), self._in_turns)) <= _TOLERATED_GAIN:
            return False
        seconds = self._in_turns.seconds / self.turns * gain / _AIMED_GAIN
        self.seconds = seconds if 0 < seconds < timed_seconds / 2 else math.inf
        self._in_turns, self.turns = Interval(), 0
        return True

    def is_using_backlog(self, window: Interval) -> bool:
        """Tell whether a loop that no longer stops still lives on what its loader read during the stops."""
        if not self.is_whole_run:
            return False
        still_gains = _gain(sum(self._unbroken, Interval()), window) > _BACKLOG_GAIN
        self._backlog_seconds = self._backlog_seconds - window.seconds if still_gains else 0
        return self._backlog_seconds > 0


def _gain(unbroken: Interval, in_turns: Interval) -> float:
    """Return how much less a step waits in turns, as a share of the step."""
    if not (unbroken.seconds and in_turns.seconds):
        return math.inf if unbroken.seconds else 0.0
    both = unbroken, in_turns
    # The loop's own thread is the steadier witness, unless it also waits for threads that compute.
    by_thread = any(each.thread_seconds > _ALWAYS_BUSY * each.seconds for each in both)
    busy = [(each.thread_seconds if by_thread else each.process_seconds) / each.seconds for each in both]
    before, after = (
        each.seconds / each.steps * (1 - cores / max(1.0, *busy))
        for each, cores in zip(both, busy, strict=True)
    )
    return (before - after) / (unbroken.seconds / unbroken.steps)
