"""Puts together what one worker trains with."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from trainmark.train import catalog
from trainmark.train.catalog import Settings
from trainmark.train.datasets import Images
from trainmark.train.errors import InputError
from trainmark.train.feeds import Feed, Share
from trainmark.train.feeds.images import image_feed
from trainmark.train.feeds.synthetic import synthetic_feed
from trainmark.train.feeds.text import bucketed_feed, running_text_feed
from trainmark.train.feeds.user import user_feed
from trainmark.train.learner import Learner
from trainmark.train.models import Request
from trainmark.train.modes import BaseEngine
from trainmark.train.strategies import Strategy
from trainmark.train.timing import Stopwatch

# Keeps the dropout of one repeat's ranks apart from that of the next repeat.
_RANK_SEED_STRIDE = 1_000_003
_OPEN_IMAGE_SIZE = 224


@dataclass(frozen=True)
class Job:
    settings: Settings
    strategy: Strategy
    feed: Feed
    learner: Learner
    engine: BaseEngine
    stopwatch: Stopwatch

    def prime(self) -> None:
        """Takes a step in each shape that batches have, which traces and compiles all there is."""
        primers = self.feed.training().take(1) if self.feed.primers is None else self.feed.primers
        self.engine.read_from(primers)
        self.stopwatch.stretch(1 if self.feed.primers is None else len(primers))
        self.engine.read_from(self.feed.training())

    def say(self, line: str) -> None:
        """For what holds of the whole run."""
        if self.strategy.rank == 0:
            print(line, flush=True)


def make_job(settings: Settings, seed: int, data: Path) -> Job:
    _configure_framework(settings)
    strategy: Strategy = plug_in("strategies", settings["strategy"]).connect(settings)
    share = Share(strategy.rank, strategy.size, settings["batch_size"], seed)
    # The same on every rank while the user's pipeline is made, so that shuffling before sharding is safe.
    keras.utils.set_random_seed(seed)
    feed = _real_feed(settings, share, strategy, data)
    keras.utils.set_random_seed((seed + strategy.rank * _RANK_SEED_STRIDE) % 2**31)
    tf.random.set_seed(seed)
    model = _build_model(settings, feed)
    if feed is None:
        open_size = _length(settings) if catalog.is_text(settings) else settings.get("image_size")
        feed = synthetic_feed(model, share, open_size or _OPEN_IMAGE_SIZE)
    learner = Learner(settings, model, feed, strategy)
    engine = plug_in("modes", settings["mode"]).Engine(learner, feed)
    return Job(settings, strategy, feed, learner, engine, Stopwatch(engine, strategy))


def plug_in(kind: str, name: str) -> Any:
    return import_module(f"trainmark.train.{kind}.{name}")


def _real_feed(settings: Settings, share: Share, strategy: Strategy, data: Path) -> Feed | None:
    if settings["dataset"] == catalog.SYNTHETIC:
        return None
    if catalog.is_user_code(settings["dataset"]):
        return user_feed(settings, share, strategy)
    loaded = plug_in("datasets", catalog.DATASETS[settings["dataset"]].module).load(data)
    if isinstance(loaded, Images):
        return image_feed(loaded, share, settings.get("image_size"))
    if buckets := _buckets(settings):
        return bucketed_feed(loaded, share, buckets)
    return running_text_feed(loaded, share, _length(settings))


def _build_model(settings: Settings, feed: Feed | None) -> keras.Model:
    entry = catalog.model_named(settings["model"])
    shape: tuple[int | None, ...] | None = entry.shape
    if feed:
        shape = feed.shape
    elif size := settings.get("image_size"):
        shape = size, size, entry.shape[-1] if entry.shape else 3
    request = Request(
        name=settings["model"],
        shape=shape,
        classes=feed.classes if feed and feed.classes else entry.classes,
        args=settings.get("model_args", {}),
        batch_size=settings["batch_size"],
        carry_state=not (_buckets(settings) or catalog.is_user_code(settings["dataset"])),
    )
    return plug_in("models", entry.module).build(request)


def _length(settings: Settings) -> int:
    return int(settings.get("dataset_args", {}).get("sequence_length", catalog.SEQUENCE_LENGTH))


def _buckets(settings: Settings) -> list[int]:
    return list(settings.get("dataset_args", {}).get("buckets", []))


def _configure_framework(settings: Settings) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(settings["threads"])
    tf.config.threading.set_inter_op_parallelism_threads(min(2, settings["threads"]))
    keras.mixed_precision.set_global_policy(settings["precision"])
    gpus = tf.config.list_physical_devices("GPU")
    if settings["device"] == "cpu":
        tf.config.set_visible_devices([], "GPU")
    elif not gpus:
        raise InputError("TensorFlow sees no GPU. Install tensorflow[and-cuda], and check the NVIDIA driver")
    else:
        tf.config.experimental.set_memory_growth(gpus[0], True)
        tf.config.experimental.enable_tensor_float_32_execution(settings["tf32"])
