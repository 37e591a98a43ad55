"""Decides when step times have settled."""

import math
from dataclasses import dataclass

from trainmark.schema.log_lines import UNSETTLED

WINDOW_SECONDS = 0.25
WINDOW_STEPS = 3
_SETTLED_WITHIN = 0.05
_MOST_WINDOWS = 20
_LONGEST_SECONDS = 60.0


@dataclass
class WarmUp:
    """A warm-up lasts until two windows of steps in a row take the same time, or for the given steps."""

    given: int | str = "auto"
    steps: int = 0
    has_settled: bool = False
    _seconds: float = 0.0
    _windows: int = 0
    _previous: float = math.inf

    def add_window(self, steps: int, seconds: float) -> None:
        self.has_settled = abs(seconds / steps / self._previous - 1) < _SETTLED_WITHIN
        self._previous = seconds / steps
        self.steps += steps
        self._seconds += seconds
        self._windows += 1

    @property
    def steps_left(self) -> float:
        return self.given - self.steps if isinstance(self.given, int) else math.inf

    @property
    def is_over(self) -> bool:
        if isinstance(self.given, int):
            return self.steps_left <= 0
        return self.has_settled or self._windows >= _MOST_WINDOWS or self._seconds > _LONGEST_SECONDS

    @property
    def outcome(self) -> str:
        """The word for the log."""
        return "as given" if isinstance(self.given, int) else "settled" if self.has_settled else UNSETTLED
