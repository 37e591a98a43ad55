"""The loop's `Trainer` for TensorFlow."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from trainmark.schema import log_lines
from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared.flops import FROZEN_WEIGHTS, SEVERAL_SHAPES, Uncountable, training_flops
from trainmark.train.backends.shared.learning import describe_shapes
from trainmark.train.backends.shared.trainer import BackendTrainer
from trainmark.train.backends.shared.workload import seed_of_worker
from trainmark.train.backends.tensorflow.assembly import (
    load_plugin,
    make_engine,
    make_model,
    make_real_feed,
    make_strategy,
    make_synthetic_feed,
)
from trainmark.train.backends.tensorflow.feeds import Feed
from trainmark.train.backends.tensorflow.learner import Learner
from trainmark.train.backends.tensorflow.optimizers import replaced_optimizer
from trainmark.train.backends.tensorflow.strategies import BaseStrategy
from trainmark.train.pacing.stopwatch import Stopwatch
from trainmark.train.pacing.tally import Tally
from trainmark.train.trainer import Description


class TensorFlowTrainer(BackendTrainer):
    strategy: BaseStrategy

    def __init__(self, settings: TrainingSettings, seed: int, data: Path) -> None:
        self.settings, self.seed = settings, seed
        self.strategy = strategy = make_strategy(settings)
        # From a seed to the feed of the strategy's current replicas.
        self.make_feed = partial(make_real_feed, settings, strategy, data)
        feed = self.make_feed(seed)
        keras.utils.set_random_seed(seed_of_worker(seed, strategy.worker))
        tf.random.set_seed(seed)
        with strategy.scope():
            model = make_model(settings, feed)
        feed = feed or make_synthetic_feed(settings, strategy, model, seed)
        self.learner = Learner(settings, model, feed, strategy)
        self.engine = make_engine(settings, self.learner, feed)
        self.stopwatch, self.faults = Stopwatch(self.engine), self.learner.faults
        self._initial_sample = self.learner.sample_weights() if settings.strategy == "mirrored" else None

    @property
    def feed(self) -> Feed:
        return self.engine.feed

    def describe(self) -> Description:
        model, inputs = self.learner.model, tf.nest.flatten(self.learner.first_batch[0])
        dtypes = sorted({layer.compute_dtype for layer in model.layers if layer.trainable_weights})
        return Description(
            data=[part.description for part in self.feed.parts or [self.feed]],
            input_shape=describe_shapes(inputs),
            parameters=self.learner.parameters(),
            compute_types=", ".join(dtypes or [model.compute_dtype]),
            learning_rate=str(self.learner.schedule),
            replaced_optimizer=replaced_optimizer(model, self.settings),
            has_accuracy=self.learner.objective.has_accuracy,
            tuning=self.learner.kernels,
        )

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        with self.learner.restoring_state():
            self.trace_all_shapes()
            yield
            self.engine.release()
        self.rewind()

    def trace_all_shapes(self) -> None:
        """Take a step in each shape that batches have, which traces and compiles all there is."""
        if self.settings.strategy_facts.synchronous:
            self.engine.read_from(Feed.one_of_each_shape)
        else:
            self.rewind()  # a worker that is free may take more than its share of the steps
        self.stopwatch.time_steps(self.feed.shapes)
        self.rewind()

    def rewind(self) -> None:
        self.engine.read_from(lambda feed: feed.training())

    def evaluate(self, split: str) -> Tally:
        self.engine.release()
        return self.learner.evaluate(self.feed, split)

    def fingerprints(self) -> dict[int, str]:
        self.engine.release()
        return {replica: self.learner.fingerprint(i) for i, replica in enumerate(self.strategy.replicas)}

    def count_flops(self) -> int:
        counter, inputs = self.learner.counter, tf.nest.flatten(self.engine.feed.training().element_spec[0])
        if counter.opaque:
            raise Uncountable(f"it calls {counter.opaque}")
        if any(len(weight.shape) > 1 for weight in self.learner.model.non_trainable_weights):
            raise Uncountable(FROZEN_WEIGHTS)
        if not all(spec.shape[1:].is_fully_defined() for spec in inputs):
            raise Uncountable(SEVERAL_SHAPES)
        return training_flops(counter.multiply_adds, self.settings.batch_size)

    def finish(self, run_dir: Path) -> None:
        if self._initial_sample is not None:
            first, last = self.learner.sample_weights(0), self.learner.sample_weights(-1)
            share = np.linalg.norm(last - first) / (np.linalg.norm(first - self._initial_sample) or np.nan)
            print(log_lines.REPLICAS_APART(share=share))
        if self.settings.on_gpu and self.settings.strategy_facts.synchronous:
            gpus = [device.removeprefix("/device:") for device in self.strategy.devices if "GPU" in device]
            peak = max(tf.config.experimental.get_memory_info(gpu)["peak"] for gpu in gpus)
            print(log_lines.ALLOCATOR_PEAK(mebibytes=peak / 2**20))
        if self.settings.profile:
            load_plugin("profiles", self.settings.profile).profile(self, run_dir)
