"""Runs steps against the clock. Every decision rests on gathered values, so that all ranks take the same."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from trainmark.train.modes import BaseEngine
from trainmark.train.strategies import Strategy
from trainmark.train.tally import Tally

# The clock stops this often, for a line of progress.
_STRETCH_SECONDS = 5.0
_STRETCH_STEPS = 2000
_WINDOW_SECONDS = 0.25
_WINDOW_STEPS = 3
_SETTLED_WITHIN = 0.05
_MOST_WINDOWS = 20
_LONGEST_WARMUP_SECONDS = 60.0


@dataclass
class Stopwatch:
    engine: BaseEngine
    strategy: Strategy
    on_progress: Callable[[Tally], None] = lambda stretch: None
    _step_seconds: float = math.inf

    def stretch(self, steps: int) -> Tally:
        """From when all workers are ready until the last of them has finished."""
        started = 0.0

        def start() -> None:
            nonlocal started
            tf.test.experimental.sync_devices()
            self.strategy.gather(0)
            started = time.perf_counter()

        self.engine.run(steps, on_ready=start)
        tf.test.experimental.sync_devices()
        gathered = self.strategy.gather(time.perf_counter() - started, *self.engine.take_totals())
        seconds = gathered[:, 0].max()
        loss, correct, labels, samples = gathered[:, 1:].sum(axis=0)
        self._step_seconds = seconds / steps
        return Tally(steps, round(samples), seconds, loss, correct, round(labels))

    def run(self, steps: float = math.inf, seconds: float = math.inf) -> Tally:
        """Until either limit is reached, or the loss is no longer finite."""
        total = Tally()
        while total.steps < steps and total.seconds < seconds and not total.diverged:
            fitting = self._steps_in(min(_STRETCH_SECONDS, seconds - total.seconds))
            stretch = self.stretch(int(min(fitting, steps - total.steps)))
            self.on_progress(stretch)
            total += stretch
        return total

    def settle(self) -> tuple[int, bool]:
        """Warms up until two windows of steps in a row take the same time. Returns steps, and success."""
        total, previous = Tally(), math.inf
        for _ in range(_MOST_WINDOWS):
            total += self.stretch(max(_WINDOW_STEPS, self._steps_in(_WINDOW_SECONDS)))
            if abs(self._step_seconds / previous - 1) < _SETTLED_WITHIN:
                return total.steps, True
            if total.seconds > _LONGEST_WARMUP_SECONDS:
                break
            previous = self._step_seconds
        return total.steps, False

    def _steps_in(self, seconds: float) -> int:
        return min(_STRETCH_STEPS, max(1, math.ceil(seconds / self._step_seconds)))
