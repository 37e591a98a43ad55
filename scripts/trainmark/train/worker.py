"""One worker's life. It prints facts; extraction reads the numbers and judges the run from those lines."""

import math
import os
import platform
import socket
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from trainmark.schema import catalog
from trainmark.train.errors import InputError
from trainmark.train.job import Job, plug_in
from trainmark.train.optimizers import replaced_optimizer
from trainmark.train.progress import Progress
from trainmark.train.strategies import BaseStrategy
from trainmark.train.tally import Tally

_STEP_PERCENTILES = (0, 5, 25, 50, 75, 95, 100)


def work(job: Job, run_dir: Path, launched_at: float) -> None:
    introduce(job.strategy)
    _describe(job)
    _check_target_is_measured(job)
    _show_weights(job, "Initial")
    warm_up = partial(_warm_up, job, launched_at)
    total = job.strategy.supervise(job, warm_up, partial(_train, job, _epoch_batches(job)), Progress()).total
    job.stopwatch.after_step = lambda: None
    job.say(f"Timed: {total.steps} steps, {total.samples} samples, {total.seconds:.6f} s")
    job.say(f"Step time: {1000 * total.seconds / total.steps:.7g} ms")
    if job.stopwatch.step_durations:
        spread = 1000 * np.percentile(job.stopwatch.step_durations, _STEP_PERCENTILES)
        job.say("Step percentiles: " + ", ".join(map("p{} {:.5g} ms".format, _STEP_PERCENTILES, spread)))
    each = total.rate * total.steps / total.batches
    job.say(f"Throughput: {total.rate:.7g} samples/s in total, {each:.7g} per worker")
    if "test" in job.feed.evaluation:
        _show_quality(job, "Test", job.learner.evaluate(job.feed, "test"))
    _show_weights(job, "Final")
    if job.settings["device"] == "gpu" and job.strategy.engine is None:
        gpus = [device.removeprefix("/device:") for device in job.strategy.devices if "GPU" in device]
        peak = max(tf.config.experimental.get_memory_info(gpu)["peak"] for gpu in gpus)
        print(f"Allocator peak: {peak / 2**20:.1f} MiB")
    if "profile" in job.settings:
        plug_in("profiles", job.settings["profile"]).profile(job, run_dir)
    job.strategy.gather(0)  # a worker that left early could take the others' last collective with it


def introduce(strategy: BaseStrategy) -> None:
    versions = {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        **strategy.software,
    }
    print("Software: " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    for index, device in enumerate(strategy.devices):
        kind, host = device_kind(device), strategy.host_of(index) or socket.gethostname()
        name = visible[index] if kind == "gpu" and visible[index:] and visible[index] else device
        print(f"Worker {strategy.worker + index}: {kind} on {host}, {name}")


def device_kind(device: str) -> str:
    """Where an operation for this device really runs: TensorFlow moves it to the CPU without a word."""
    with tf.device(device):
        return str(tf.DeviceSpec.from_string(tf.add(1.0, 1.0).device).device_type).lower()


def _describe(job: Job) -> None:
    settings, learner = job.settings, job.learner
    shapes = ("x".join(map(str, tensor.shape[1:])) for tensor in tf.nest.flatten(learner.first_batch[0]))
    dtypes = sorted({layer.compute_dtype for layer in learner.model.layers if layer.trainable_weights})
    for part in job.feed.parts or [job.feed]:
        print(f"Data: {part.description}")
    job.say(f"Model: {settings['model']}, input {' and '.join(shapes)}")
    job.say(f"Parameters: {learner.parameters()}")
    job.say(f"Computes in: {', '.join(dtypes or [learner.model.compute_dtype])}")
    job.say(f"Optimizer: {settings['optimizer']} at learning rate {learner.schedule}")
    if own := replaced_optimizer(learner.model, settings):
        job.say(f"Replaced optimizer: {own}")


def _show_weights(job: Job, when: str) -> None:
    for index, replica in enumerate(job.strategy.replicas):
        print(f"{when} weights: {job.learner.fingerprint(index)} on replica {replica} of {job.strategy.size}")


def _check_target_is_measured(job: Job) -> None:
    for name in job.settings.get("target", {}):
        if name.startswith("validation") and not job.feed.evaluation:
            raise InputError(f"the target {name} needs validation data. Return them beside the training data")
        if name.endswith("accuracy") and not job.learner.objective.has_accuracy:
            raise InputError(f"the model's loss is not over classes, so it has no {name}. Aim at the loss")


def _warm_up(job: Job, launched_at: float) -> None:
    with job.learner.without_learning():
        job.prime()
        job.say(f"Startup time: {time.time() - launched_at:.3f} s")
        if job.settings["warmup"] == "auto":
            steps, settled = job.stopwatch.settle()
            job.say(f"Warm-up: {steps} steps, {'settled' if settled else 'did not settle'}")
        else:
            job.say(f"Warm-up: {job.stopwatch.run(job.settings['warmup']).steps} steps, as given")
        job.engine.release()
    job.rewind()
    del job.stopwatch.step_durations[:]


def _epoch_batches(job: Job) -> float:
    """Training goes in rounds, each followed by validation: epochs if it asks for any, else one round."""
    in_epochs = job.settings.keys() & {"epochs", "target"}
    return job.feed.steps_per_epoch * job.strategy.size if in_epochs else math.inf


def _train(job: Job, epoch_batches: float, progress: Progress) -> None:
    settings = job.settings
    job.stopwatch.after_step = job.faults.count_step
    while not progress.finished:
        steps = settings.get("steps", math.inf) - progress.total.steps
        seconds = settings.get("seconds", math.inf) - progress.total.seconds
        epoch_steps = np.ceil((epoch_batches - progress.latest.batches) / job.strategy.size)
        is_over = min(steps, seconds) <= 0 or progress.total.diverged
        if is_over or epoch_steps <= 0:
            _end_round(job, progress, is_epoch=epoch_steps <= 0, is_last=is_over)
            continue
        # Stretches end where a fault begins, so that each shows one state of affairs.
        faults = [
            fault["step"] - progress.total.steps
            for fault in settings.get("faults", [])
            if "kill" not in fault
        ]
        stretch = job.stopwatch.next_stretch(min(steps, epoch_steps, *(f for f in faults if f > 0)), seconds)
        progress.add(stretch)
        job.say(
            f"Step {progress.total.steps} at {progress.total.seconds:.6f} s: {stretch.rate:.6g} samples/s "
            f"on {job.strategy.size} workers for {stretch.seconds:.6f} s, loss {stretch.loss:.4g}"
        )
        job.strategy.commit()


def _end_round(job: Job, progress: Progress, is_epoch: bool, is_last: bool) -> None:
    job.engine.release()
    scores = {"train": progress.latest}
    if "validation" in job.feed.evaluation:
        scores["validation"] = job.learner.evaluate(job.feed, "validation")
    progress.epochs += is_epoch
    if is_epoch:
        job.say(f"Epoch {progress.epochs}: {progress.latest.seconds:.6f} s")
    for title, tally in zip(("Training", "Validation"), scores.values(), strict=False):
        _show_quality(job, title, tally)
    goals = job.settings.get("target", {})
    reached = bool(goals) and all(_meets(scores, *goal) for goal in goals.items())
    progress.latest = Tally()
    progress.finished = is_last or reached or progress.epochs == job.settings.get("epochs")
    if goals and progress.finished:
        job.say(f"Target: {'reached after' if reached else 'not reached in'} {progress.total.seconds:.6f} s")
    if not progress.finished:
        job.strategy.commit()


def _meets(scores: dict[str, Tally], metric: str, goal: float) -> bool:
    split, name = metric.split("_")
    value: float = getattr(scores[split], name)
    return value >= goal if name == "accuracy" else value <= goal


def _show_quality(job: Job, split: str, tally: Tally) -> None:
    is_real, is_text = job.feed.constant is None, catalog.is_text(job.settings)
    parts = [f"{split} loss {tally.loss:.7g}"]
    if is_real and job.learner.objective.has_accuracy:
        parts.append(f"accuracy {tally.accuracy:.6g}")
    if is_real and is_text:
        parts.append(f"perplexity {tally.perplexity:.7g}")
    job.say(", ".join([*parts, f"on {tally.labels} {'tokens' if is_text else 'examples'}"]))
