"""Splits a step into input, compute, communication and waiting, by timing it with parts left out.

After a collective all ranks look equally slow, so the phases that time a rank have none.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.train.job import Job, make_engine
from trainmark.train.learner import Function, Learner, StepMaker
from trainmark.train.step_parts import bus_bandwidth, split_step
from trainmark.train.timing import Stopwatch

_ROUNDS = 5
_PHASE_SECONDS = 0.2
_FEWEST_STEPS = 2

# Times some steps, and returns the milliseconds per step of each process.
Phase = Callable[[], NDArray[np.float64]]


def profile(job: Job, run_dir: Path) -> None:
    strategy, learner = job.strategy, job.learner
    alone = partial(learner.make_step, reduce=False)
    phases = {"whole": _phase(job, learner.make_step), "alone": _phase(job, alone)}
    if not job.feed.constant:
        phases["constant"] = _phase(job, alone, constant=True)
    if strategy.size > 1:
        phases["all-reduce"] = _phase(job, partial(_all_reduce_only, learner), constant=True)
    for index in range(len(strategy.devices)) if len(strategy.devices) > 1 else ():
        phases[f"replica {index}"] = _phase(job, partial(_one_replica, learner, index), constant=True)
    # Interleaved, so that drift of the machine favours no phase.
    rounds = [{name: phase() for name, phase in phases.items()} for _ in range(_ROUNDS)]
    parts = split_step(rounds)
    job.say(
        f"Breakdown: input {parts.input:.6g} ms, compute {parts.compute:.6g} ms, "
        f"communication {parts.communication:.6g} ms, waiting {parts.waiting:.6g} ms"
    )
    job.say("Before the collective: " + ", ".join(f"{ms:.4g} ms" for ms in parts.ranks))
    if parts.slowest_rank is not None:
        job.say(f"Slowest rank: {parts.slowest_rank}")
    bytes_each = 2 if job.settings["fp16_allreduce"] else 4
    size = bytes_each * sum(math.prod(weight.shape) for weight in learner.model.trainable_weights)
    job.say(f"Gradient size: {size / 2**20:.6g} MiB")
    if strategy.size > 1:
        ms = float(np.median([each["all-reduce"].max() for each in rounds]))
        job.say(
            f"All-reduce alone: {ms:.6g} ms, bus bandwidth {bus_bandwidth(size, ms, strategy.size):.6g} GB/s"
        )


def _phase(job: Job, step: StepMaker, constant: bool = False) -> Phase:
    feed = job.feed
    if constant and not feed.constant:
        batch = tf.nest.map_structure(tf.identity, next(iter(feed.training())))
        feed = replace(
            feed, constant=batch, training=tf.data.Dataset.from_tensors(batch).repeat, primers=None
        )
    engine = make_engine(job.settings, job.learner, feed, step)
    stopwatch = Stopwatch(engine, job.strategy)
    engine.read_from(lambda feed: feed.one_of_each_shape())
    stopwatch.stretch(feed.shapes)
    engine.read_from(lambda feed: feed.training())
    steps = max(
        _FEWEST_STEPS, math.ceil(_PHASE_SECONDS * _FEWEST_STEPS / stopwatch.stretch(_FEWEST_STEPS).seconds)
    )
    engine.release()

    def measure() -> NDArray[np.float64]:
        # A pipeline has filled its buffers while other phases ran, and would look faster than it is.
        engine.read_from(lambda feed: feed.training())
        stopwatch.stretch(1)
        stopwatch.stretch(steps)
        engine.release()
        return job.strategy.gather(1000 * stopwatch.own_seconds / steps)[:, 0]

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
        return _depending_on(differentiate(learner.faults.delayed(replica, inputs), labels)[1])

    return learner.on_all_replicas(on_replica)


def _depending_on(tensors: list[tf.Tensor]) -> tf.Tensor:
    """Totals of no meaning, which keep TensorFlow from dropping the work as unused."""
    mark = tf.add_n([tf.cast(tf.reshape(tensor, [-1])[0], tf.float64) for tensor in tensors])
    return tf.stack([mark, 0, 0, 0])
