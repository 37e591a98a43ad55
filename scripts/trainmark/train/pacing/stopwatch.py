"""Runs built-in training against the clock.

Every decision rests on gathered values, so that all ranks take the same.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from trainmark.train.pacing.cycles import Cycles
from trainmark.train.pacing.interval import Interval, Timer
from trainmark.train.pacing.tally import Tally
from trainmark.train.pacing.turn_length import TurnLength
from trainmark.train.pacing.warm_up import WINDOW_SECONDS, WINDOW_STEPS, WarmUp

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The clock stops this often, for a line of progress.
INTERVAL_SECONDS = 5.0
_TRIAL_TURNS = 3


class Stepper(Protocol):
    """What the clock needs of a framework."""

    @property
    def size(self) -> int:
        """Return the number of replicas in all processes."""

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        """Take some steps, and call `on_ready` right before the first."""

    def synchronize(self) -> None:
        """Wait for the devices of this process."""

    def take_totals(self) -> NDArray[np.float64]:
        """Return the sums of loss, correct labels, labels and examples since the last call."""

    def gather(self, *values: float) -> NDArray[np.float64]:
        """Return a row of values from each process, once all have called this."""


@dataclass
class Stopwatch:
    stepper: Stepper
    after_step: Callable[[], None] = lambda: None
    most_steps_at_once: int = 2000
    # Seconds spent between intervals that belong to the training, and so count towards the next.
    carried_seconds: float = 0.0
    turn_length: TurnLength = field(default_factory=TurnLength)
    # The next two are as this process saw them, and not gathered.
    cycles: Cycles = field(default_factory=Cycles)
    own_seconds: float = 0.0
    _timer: Timer = field(default_factory=Timer)
    # The last interval, as the slowest process saw it.
    _interval: Interval = field(default_factory=Interval)
    _step_seconds: float = math.inf

    @property
    def last_step_at(self) -> float:
        return self._timer.last_step_at

    def time_steps(self, steps: int) -> Tally:
        """Time some steps, from when all workers are ready until the last of them has finished."""
        self.stepper.run(steps, self._start, self._end_step)
        own = self._timer.stop(self.stepper.synchronize)
        self.cycles.durations.extend(self._timer.durations)
        self.own_seconds, self.carried_seconds = own.seconds + self.carried_seconds, 0.0
        times = self.own_seconds, own.thread_seconds, own.process_seconds
        gathered = self.stepper.gather(*times, *self.stepper.take_totals())
        self._interval = Interval(steps, *gathered[gathered[:, 0].argmax(), : len(times)])
        loss, correct, labels, samples = gathered[:, len(times) :].sum(axis=0)
        seconds = self._interval.seconds
        self._step_seconds = seconds / steps
        return Tally(steps, steps * self.stepper.size, round(samples), seconds, loss, correct, round(labels))

    def time_interval(self, steps: float = math.inf, seconds: float = math.inf) -> Tally:
        """Time as many steps as fit within both limits and before the next line of progress."""
        return self.time_steps(int(min(steps, self._steps_in(min(INTERVAL_SECONDS, seconds)))))

    def run(self, steps: int) -> Tally:
        total = Tally()
        while total.steps < steps:
            total += self.time_interval(steps - total.steps)
        return total

    def warm_up(self, given: int | str = "auto") -> WarmUp:
        warm_up = WarmUp(given)
        while not warm_up.is_over:
            window = int(min(warm_up.steps_left, max(WINDOW_STEPS, self._steps_in(WINDOW_SECONDS))))
            warm_up.add_window(window, self.time_steps(window).seconds)
            self.turn_length.add_unbroken(self._interval)
        return warm_up

    def try_turns(self, wait_for_turn: Callable[[], float], timed_seconds: float) -> None:
        """Take untimed turns, and lengthen them until they leave the loop's speed as it is."""
        length = self.turn_length
        while length.missing_seconds:
            self.time_interval(seconds=length.missing_seconds)
            length.add_unbroken(self._interval)
        while length.turns < _TRIAL_TURNS and not length.is_whole_run:
            if (seconds := wait_for_turn()) > INTERVAL_SECONDS:  # it has no partner
                return
            self.time_interval(seconds=max(seconds, length.seconds))
            length.add_turn(self._interval)
            length.lengthen_if_needed(timed_seconds)
        if length.is_whole_run:
            self.time_interval(seconds=WINDOW_SECONDS)
            while length.is_using_backlog(self._interval):
                self.time_interval(seconds=WINDOW_SECONDS)
            self.warm_up()

    def steps_to_whole_cycles(self, timed_steps: int) -> int:
        return int(self.stepper.gather(self.cycles.missing_steps(timed_steps)).max())

    def _steps_in(self, seconds: float) -> int:
        return min(self.most_steps_at_once, max(1, math.ceil(seconds / self._step_seconds)))

    def _start(self) -> None:
        self.stepper.synchronize()
        self.stepper.gather(0)
        self._timer = Timer()

    def _end_step(self) -> None:
        self._timer.end_step()
        self.after_step()
