"""model.fit drives the steps, with its own iterator, callbacks and logs."""

from collections.abc import Callable

import keras
import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Batch, Feed
from trainmark.train.backends.tensorflow.learner import Function, Learner, StepMaker
from trainmark.train.backends.tensorflow.modes import BaseEngine


class Engine(BaseEngine):
    def __init__(self, learner: Learner, feed: Feed, step: StepMaker | None = None) -> None:
        super().__init__(learner, feed, step)
        self._step_model = _StepModel(self.step, learner.totals, feed.constant)
        self._step_model.compile(optimizer=None, jit_compile=False)

    def read_from(self, choose: Callable[[Feed], tf.data.Dataset]) -> None:
        if self.feed.constant:  # it lies on the device, and a data set would copy it there in each step
            self._stream = tf.data.Dataset.counter()
            return
        # Each fit starts its data anew, so it gets a window on an iterator that outlives it.
        iterator = iter(choose(self.feed))
        self._stream = tf.data.Dataset.counter().map(lambda _: iterator.get_next())

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        # Without prefetching, which would draw batches that this fit does not use.
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        window = self._stream.take(steps).with_options(options)
        self._step_model.fit(window, verbose=0, shuffle=False, callbacks=[_Hooks(on_ready, after_step)])


class _StepModel(keras.Model):
    def __init__(self, step: Function, totals: tf.Variable, constant: Batch | None) -> None:
        super().__init__()
        self._totals = totals
        self._step: Function = lambda batch: step(*(constant or batch))
        self.built = True

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self._step(batch)
        return {"mean_loss": self._totals[0] / self._totals[2]}


class _Hooks(keras.callbacks.Callback):
    def __init__(self, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        super().__init__()
        self._on_ready, self._after_step = on_ready, after_step

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        if batch == 0:
            self._on_ready()

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self._after_step()
