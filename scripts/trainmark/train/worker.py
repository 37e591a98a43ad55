"""One worker's life. It prints facts; extraction reads the numbers and judges the run from those lines."""

import math
import platform
import time
from pathlib import Path

import keras
import tensorflow as tf

from trainmark.train import catalog
from trainmark.train.errors import InputError
from trainmark.train.job import Job, plug_in
from trainmark.train.tally import Tally


def work(job: Job, run_dir: Path, launched_at: float) -> None:
    _introduce(job)
    _check_target_is_measured(job)
    print(f"Initial weights: {job.learner.fingerprint()}")
    with job.learner.without_learning():
        job.prime()
        job.say(f"Startup time: {time.time() - launched_at:.3f} s")
        _warm_up(job)
        job.engine.release()
    job.engine.read_from(job.feed.training())
    job.stopwatch.on_progress = lambda t: job.say(
        f"  {t.steps} steps at {t.rate:.1f} samples/s, loss {t.loss:.4g}"
    )
    total = _train(job)
    job.say(f"Timed: {total.steps} steps, {total.samples} samples, {total.seconds:.6f} s")
    job.say(f"Step time: {1000 * total.seconds / total.steps:.7g} ms")
    job.say(
        f"Throughput: {total.rate:.7g} samples/s in total, {total.rate / job.strategy.size:.7g} per worker"
    )
    if "test" in job.feed.evaluation:
        _show_quality(job, "Test", job.learner.evaluate(job.feed.evaluation["test"]))
    print(f"Final weights: {job.learner.fingerprint()}")
    if "profile" in job.settings:
        plug_in("profiles", job.settings["profile"]).profile(job, run_dir)


def _introduce(job: Job) -> None:
    settings, learner = job.settings, job.learner
    versions = {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        **job.strategy.software,
    }
    shapes = ("x".join(map(str, tensor.shape[1:])) for tensor in tf.nest.flatten(learner.first_batch[0]))
    dtypes = sorted({layer.compute_dtype for layer in learner.model.layers if layer.trainable_weights})
    print(f"Worker: rank {job.strategy.rank} of {job.strategy.size} on {learner.device()}")
    print("Software: " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    print(f"Data: {job.feed.description}")
    job.say(f"Model: {settings['model']}, input {' and '.join(shapes)}")
    job.say(f"Parameters: {learner.parameters()}")
    job.say(f"Computes in: {', '.join(dtypes or [learner.model.compute_dtype])}")
    job.say(f"Optimizer: {settings['optimizer']} at learning rate {learner.schedule}")


def _check_target_is_measured(job: Job) -> None:
    for name in job.settings.get("target", {}):
        if name.startswith("validation") and not job.feed.evaluation:
            raise InputError(f"the target {name} needs validation data. Return them beside the training data")
        if name.endswith("accuracy") and not job.learner.objective.has_accuracy:
            raise InputError(f"the model's loss is not over classes, so it has no {name}. Aim at the loss")


def _warm_up(job: Job) -> None:
    if job.settings["warmup"] == "auto":
        steps, settled = job.stopwatch.settle()
        job.say(f"Warm-up: {steps} steps, {'settled' if settled else 'did not settle'}")
    else:
        job.say(f"Warm-up: {job.stopwatch.run(steps=job.settings['warmup']).steps} steps, as given")


def _train(job: Job) -> Tally:
    """In rounds, each followed by validation: epochs if there are `epochs` or a `target`, else one round."""
    settings, epoch_steps = job.settings, job.feed.steps_per_epoch
    round_steps = epoch_steps if settings.keys() & {"epochs", "target"} else math.inf
    steps = settings["epochs"] * epoch_steps if "epochs" in settings else settings.get("steps", math.inf)
    seconds = settings.get("seconds", math.inf)
    total = Tally()
    while total.steps < steps and total.seconds < seconds and not total.diverged:
        latest = job.stopwatch.run(min(round_steps, steps - total.steps), seconds - total.seconds)
        job.engine.release()
        total += latest
        if latest.steps == round_steps:
            job.say(f"Epoch {total.steps // epoch_steps}: {latest.seconds:.6f} s")
        scores = {"train": latest}
        _show_quality(job, "Training", latest)
        if "validation" in job.feed.evaluation:
            scores["validation"] = job.learner.evaluate(job.feed.evaluation["validation"])
            _show_quality(job, "Validation", scores["validation"])
        if "target" in settings and all(_meets(scores, *goal) for goal in settings["target"].items()):
            job.say(f"Target: reached after {total.seconds:.6f} s")
            return total
    if "target" in settings:
        job.say(f"Target: not reached in {total.steps / epoch_steps:.3g} epochs")
    return total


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
