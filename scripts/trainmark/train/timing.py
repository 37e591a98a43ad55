"""Runs steps against the clock. Every decision rests on gathered values, so that all ranks take the same."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass

import numpy as np
import tensorflow as tf

from trainmark.train.feeding import Batch
from trainmark.train.modes import Step
from trainmark.train.strategies import Strategy

# The clock stops this often, for a line of progress.
_STRETCH_SECONDS = 5.0
_STRETCH_STEPS = 2000
_WINDOW_SECONDS = 0.25
_WINDOW_STEPS = 3
_SETTLED_WITHIN = 0.05
_MOST_WINDOWS = 20
_LONGEST_WARMUP_SECONDS = 60.0


@dataclass(frozen=True)
class Tally:
    """Timed steps, over all workers."""

    steps: int = 0
    samples: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    accuracy_sum: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def loss(self) -> float:
        return self.loss_sum / self.steps

    @property
    def accuracy(self) -> float:
        return self.accuracy_sum / self.steps

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.loss_sum)


@dataclass
class Stopwatch:
    step: Step
    batches: Iterator[Batch]
    strategy: Strategy
    on_progress: Callable[[Tally], None] = lambda stretch: None
    _step_seconds: float = math.inf

    def stretch(self, steps: int) -> Tally:
        """From when all workers are ready until the last of them has finished."""
        scores, samples = [], 0
        _synchronise()
        self.strategy.gather(0)
        started = time.perf_counter()
        for _ in range(steps):
            images, labels = next(self.batches)
            scores.append(self.step(images, labels))
            samples += images.shape[0]
        _synchronise()
        elapsed = time.perf_counter() - started
        sums = np.sum([[float(score) for score in pair] for pair in scores], axis=0)
        seconds, counts, losses, accuracies = self.strategy.gather(elapsed, samples, *sums).T
        self._step_seconds = seconds.max() / steps
        return Tally(steps, round(counts.sum()), seconds.max(), losses.mean(), accuracies.mean())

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


def _synchronise() -> None:
    tf.test.experimental.sync_devices()
