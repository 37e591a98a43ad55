"""The phases of a breakdown in TensorFlow."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.train.backends.shared import breakdown
from trainmark.train.backends.tensorflow.assembly import make_engine
from trainmark.train.backends.tensorflow.learner import Function, Learner, StepMaker
from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer
from trainmark.train.pacing.stopwatch import Stopwatch


def profile(trainer: TensorFlowTrainer, run_dir: Path) -> None:
    strategy, learner = trainer.strategy, trainer.learner
    alone = partial(learner.make_step, reduce=False)
    phases = {"whole": _phase(trainer, learner.make_step), "alone": _phase(trainer, alone)}
    if not trainer.feed.constant:
        phases["constant"] = _phase(trainer, alone, constant=True)
    if strategy.size > 1:
        phases["all-reduce"] = _phase(trainer, partial(_all_reduce_only, learner), constant=True)
    for index in range(len(strategy.devices)) if len(strategy.devices) > 1 else ():
        phases[f"replica {index}"] = _phase(trainer, partial(_one_replica, learner, index), constant=True)
    bytes_each = 2 if trainer.settings.fp16_allreduce else 4
    size = bytes_each * sum(math.prod(weight.shape) for weight in learner.model.trainable_weights)
    breakdown.measure(trainer, phases, size)


def _phase(trainer: TensorFlowTrainer, step: StepMaker, constant: bool = False) -> breakdown.Phase:
    feed = trainer.feed
    if constant and not feed.constant:
        batch = tf.nest.map_structure(tf.identity, next(iter(feed.training())))
        feed = replace(
            feed, constant=batch, training=tf.data.Dataset.from_tensors(batch).repeat, shape_samples=None
        )
    engine = make_engine(trainer.settings, trainer.learner, feed, step)
    stopwatch = Stopwatch(engine)
    engine.read_from(lambda feed: feed.one_of_each_shape())
    stopwatch.time_steps(feed.shapes)
    engine.read_from(lambda feed: feed.training())
    steps = breakdown.steps_per_phase(stopwatch)
    engine.release()

    def measure() -> NDArray[np.float64]:
        # A pipeline has filled its buffers while other phases ran, and would look faster than it is.
        engine.read_from(lambda feed: feed.training())
        times = breakdown.ms_per_step(stopwatch, steps)
        engine.release()
        return times

    return measure


def _all_reduce_only(learner: Learner, compile_part: Function) -> Function:
    def on_replica(replica: int, inputs: Any, labels: Any) -> tf.Tensor:
        weights = [tf.identity(weight.value) for weight in learner.model.trainable_weights]
        return _depending_on(learner.strategy.reduce(weights))

    return learner.on_all_replicas(on_replica)


def _one_replica(learner: Learner, chosen: int, compile_part: Function) -> Function:
    differentiate = compile_part(learner.differentiate)

    def on_replica(replica: int, inputs: Any, labels: Any) -> tf.Tensor:
        if replica != chosen:
            return tf.zeros(4, tf.float64)
        return _depending_on(differentiate(learner.with_slowdown(replica, inputs), labels)[1])

    return learner.on_all_replicas(on_replica)


def _depending_on(tensors: list[tf.Tensor]) -> tf.Tensor:
    """Return meaningless totals that keep TensorFlow from dropping these tensors as unused."""
    mark = tf.add_n([tf.cast(tf.reshape(tensor, [-1])[0], tf.float64) for tensor in tensors])
    return tf.stack([mark, 0, 0, 0])
