"""Runs steps against the clock. Every decision rests on gathered values, so that all ranks take the same."""

from __future__ import annotations

import math
import time
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from trainmark.train.pacing.tally import Tally
from trainmark.train.pacing.warm_up import WINDOW_SECONDS, WINDOW_STEPS, WarmUp

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The clock stops this often, for a line of progress.
INTERVAL_SECONDS = 5.0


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
    last_step_at: float = 0.0
    # The last two are as this process saw them, and not gathered.
    step_durations: array[float] = field(default_factory=lambda: array("f"))
    own_seconds: float = 0.0
    _step_seconds: float = math.inf

    def time_steps(self, steps: int, is_turn: bool = False) -> Tally:
        """Time some steps, from when all workers are ready until the last of them has finished."""
        started = first_ended = 0.0

        def start() -> None:
            nonlocal started
            self.stepper.synchronize()
            self.stepper.gather(0)
            started = self.last_step_at = time.perf_counter()

        def after_step_of_a_turn() -> None:
            nonlocal first_ended
            if not first_ended:
                self.stepper.synchronize()
                first_ended = time.perf_counter()
            self._note_step()

        self.stepper.run(steps, start, after_step_of_a_turn if is_turn else self._note_step)
        self.stepper.synchronize()
        elapsed = (ended := time.perf_counter()) - started
        if is_turn and steps > 1:  # its first step finds the caches cold, and counts as one like the others
            elapsed = (ended - first_ended) * steps / (steps - 1)
        self.own_seconds, self.carried_seconds = elapsed + self.carried_seconds, 0.0
        gathered = self.stepper.gather(self.own_seconds, *self.stepper.take_totals())
        seconds = gathered[:, 0].max()
        loss, correct, labels, samples = gathered[:, 1:].sum(axis=0)
        self._step_seconds = seconds / steps
        return Tally(steps, steps * self.stepper.size, round(samples), seconds, loss, correct, round(labels))

    def time_interval(self, steps: float = math.inf, seconds: float = math.inf) -> Tally:
        """Time as many steps as fit within both limits and before the next line of progress."""
        return self.time_steps(int(min(steps, self._steps_in(min(INTERVAL_SECONDS, seconds)))))

    def time_turn(self, steps: float, seconds: float, before: Tally, is_new_epoch: bool) -> Tally:
        """Time one turn of a paired run.

        All earlier steps decide its length, so that no rhythm of slow steps decides which of them come first.
        """
        if before.steps:
            self._step_seconds = before.seconds / before.steps
        count = int(min(steps, self._steps_in(min(INTERVAL_SECONDS, seconds))))
        return self.time_steps(count, is_turn=not is_new_epoch)  # an epoch's first step may shuffle

    def run(self, steps: int) -> Tally:
        total = Tally()
        while total.steps < steps:
            total += self.time_interval(steps - total.steps)
        return total

    def run_until_settled(self) -> tuple[int, bool]:
        """Warm up, and return how many steps that took and whether their time has settled."""
        warm_up = WarmUp()
        while not warm_up.is_over:
            window = self.time_steps(max(WINDOW_STEPS, self._steps_in(WINDOW_SECONDS)))
            warm_up.add_window(window.steps, window.seconds)
        return warm_up.steps, warm_up.has_settled

    def _steps_in(self, seconds: float) -> int:
        return min(self.most_steps_at_once, max(1, math.ceil(seconds / self._step_seconds)))

    def _note_step(self) -> None:
        now = time.perf_counter()
        self.step_durations.append(now - self.last_step_at)
        self.last_step_at = now
        self.after_step()
