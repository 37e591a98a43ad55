"""A value with its interval."""

from typing import NamedTuple


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def margins(self) -> tuple[float, float]:
        """Return how far the interval reaches below and above the value."""
        if self.low is None or self.high is None:
            return 0, 0
        return self.value - self.low, self.high - self.value

    def times(self, factor: float) -> "Estimate":
        low, high = (None if bound is None else bound * factor for bound in (self.low, self.high))
        return Estimate(self.value * factor, low, high)
