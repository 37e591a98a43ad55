"""A mode is a module with a class `Engine`, which decides how the one training step is executed."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema import catalog
from trainmark.train.backends.tensorflow.feeds import Batch, Feed
from trainmark.train.backends.tensorflow.learner import Function, Learner, StepMaker, uncompiled


class BaseEngine:
    """The clock's `Stepper`, which calls `self.step` on one batch after another."""

    def __init__(self, learner: Learner, feed: Feed, step: StepMaker | None = None) -> None:
        """Prepare the learner's training step, or `step` in its place."""
        self.learner, self.feed = learner, feed
        self.signature = feed.training().element_spec
        self.batches: Iterator[Batch] = iter(())
        self.step = self.make_step(step or learner.make_step)

    @property
    def size(self) -> int:
        return self.learner.strategy.size

    def gather(self, *values: float) -> NDArray[np.float64]:
        return self.learner.strategy.gather(*values)

    def synchronize(self) -> None:
        """Wait for this process's devices. TensorFlow's `sync_devices` visits others too, and fails."""
        for device in self.learner.strategy.devices:
            with tf.device(device):
                tf.raw_ops.SyncDevice()

    def make_step(self, maker: StepMaker) -> Function:
        return self.traced(maker(uncompiled))

    def traced(self, step: Function) -> Function:
        return self.as_graph(step, input_signature=self.signature)

    def compile(self, function: Function) -> Function:
        """Return any other function as this mode would execute it."""
        return self.as_graph(function)

    def as_graph(self, function: Function, **options: object) -> Function:
        """Wrap a function in tf.function. AutoGraph takes seconds, so only a user's model gets it."""
        is_users = catalog.is_user_code(self.learner.strategy.settings.model)
        compiled: Function = tf.function(function, autograph=is_users, **options)
        return compiled

    def read_from(self, choose: Callable[[Feed], tf.data.Dataset]) -> None:
        self.batches = itertools.repeat(self.feed.constant) if self.feed.constant else iter(choose(self.feed))

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        on_ready()
        for _ in range(steps):
            self.step(*next(self.batches))
            after_step()

    def take_totals(self) -> NDArray[np.float64]:
        totals: NDArray[np.float64] = self.learner.totals.numpy()
        self.learner.totals.assign(np.zeros_like(totals))
        return totals

    def release(self) -> None:
        """Make the learner's variables readable and writable until the next run."""
