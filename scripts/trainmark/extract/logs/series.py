"""Passes the values of one metric on one rank to its reducer, and lets each step count only once."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from trainmark.extract.logs.reduce import Reducer
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import Metric


class Value(NamedTuple):
    number: float
    # Why the match is no number.
    problem: Diagnostic | None = None
    work: float = 1
    step: str | None = None


class Series:
    def __init__(self, metric: Metric) -> None:
        self.reducer = Reducer(metric.reduce, metric.skip, metric.finds_warm_up)
        self.restarts = 0
        self._keeps_last = metric.keep == "last"
        # The value of the latest step, which may yet be printed again.
        self._held: Value | None = None

    def add(self, value: Value) -> bool:
        """Add a value, and tell whether it is that of a new step."""
        held = self._held
        if held and value.step == held.step:
            self._held = value if self._keeps_last else held
            return False
        self.close()
        if held and _goes_back(held.step, value.step):
            self.restarts += 1
            self.reducer.start_again()
        self._held = value
        if value.step is None:
            self.close()
        return True

    def extend(self, numbers: Sequence[float], work: float, steps: Sequence[str]) -> None:
        """Add many values, at once as far as their steps only rise. There may be no steps."""
        if not any(steps):
            self.close()
            self.reducer.extend(numbers, work=work)
        elif len(steps) > 2 and _rise(steps):
            self.add(Value(numbers[0], None, work, steps[0]))
            self.close()
            self.reducer.extend(numbers[1:-1], work=work)
            self._held = Value(numbers[-1], None, work, steps[-1])
        else:
            for number, step in zip(numbers, steps, strict=True):
                self.add(Value(number, None, work, step or None))

    def close(self) -> None:
        if self._held:
            self.reducer.extend([self._held.number], self._held.problem, self._held.work)
        self._held = None

    @property
    def is_past_warm_up(self) -> bool:
        """Tell whether the latest value counts."""
        return self.reducer.has_values or (self._held is not None and not self.reducer.to_skip)


def _rise(steps: Sequence[str]) -> bool:
    if not all(map(str.isdecimal, steps)):
        return False
    numbers = list(map(int, steps))
    return all(map(operator.lt, numbers, numbers[1:]))


def _goes_back(before: str | None, now: str | None) -> bool:
    return bool(before and now and before.isdecimal() and now.isdecimal() and int(now) < int(before))
