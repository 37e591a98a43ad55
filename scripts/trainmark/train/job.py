"""Puts together what one worker trains with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from trainmark.schema import catalog
from trainmark.schema.catalog import Settings
from trainmark.train.datasets import Images
from trainmark.train.faults import Faults
from trainmark.train.feeds import Feed, Share, side_by_side
from trainmark.train.feeds.images import image_feed
from trainmark.train.feeds.synthetic import synthetic_feed
from trainmark.train.feeds.text import bucketed_feed, running_text_feed
from trainmark.train.feeds.user import user_feed
from trainmark.train.learner import Learner, StepMaker
from trainmark.train.models import Request
from trainmark.train.modes import BaseEngine
from trainmark.train.strategies import BaseStrategy
from trainmark.train.timing import Stopwatch

# Keeps the dropout of one repeat's ranks apart from that of the next repeat.
_RANK_SEED_STRIDE = 1_000_003
_OPEN_IMAGE_SIZE = 224


@dataclass
class Job:
    settings: Settings
    strategy: BaseStrategy
    learner: Learner
    engine: BaseEngine
    stopwatch: Stopwatch
    # From a seed to the feed of the strategy's current replicas.
    make_feed: Callable[[int], Feed | None]
    seed: int

    @property
    def feed(self) -> Feed:
        return self.engine.feed

    @property
    def faults(self) -> Faults:
        return self.learner.faults

    def prime(self) -> None:
        """Takes a step in each shape that batches have, which traces and compiles all there is."""
        self.engine.read_from(Feed.one_of_each_shape if self.strategy.engine is None else _training)
        self.stopwatch.stretch(self.feed.shapes)
        self.rewind()

    def rewind(self) -> None:
        self.engine.read_from(_training)

    def share_data_anew(self, steps_done: int) -> None:
        """After the number of workers has changed."""
        self.engine.feed = self.make_feed(self.seed + steps_done) or self.feed
        self.rewind()

    def say(self, line: str) -> None:
        """For what holds of the whole run."""
        if self.strategy.rank == 0:
            print(line, flush=True)


def connect(settings: Settings) -> BaseStrategy:
    keras.mixed_precision.set_global_policy(settings["precision"])
    strategy: BaseStrategy = plug_in("strategies", catalog.STRATEGIES[settings["strategy"]].module).Strategy(
        settings
    )
    return strategy


def make_job(settings: Settings, seed: int, data: Path) -> Job:
    strategy = connect(settings)
    make_feed = partial(_real_feed, settings, strategy, data)
    feed = make_feed(seed)
    keras.utils.set_random_seed((seed + strategy.worker * _RANK_SEED_STRIDE) % 2**31)
    tf.random.set_seed(seed)
    with strategy.scope():
        model = _build_model(settings, feed)
    feed = feed or _synthetic_feed(settings, strategy, model, seed)
    learner = Learner(settings, model, feed, strategy)
    engine = make_engine(settings, learner, feed)
    return Job(settings, strategy, learner, engine, Stopwatch(engine, strategy), make_feed, seed)


def make_engine(
    settings: Settings, learner: Learner, feed: Feed, step: StepMaker | None = None
) -> BaseEngine:
    engine: type[BaseEngine] = learner.strategy.engine or plug_in("modes", settings["mode"]).Engine
    return engine(learner, feed, step)


def plug_in(kind: str, name: str) -> Any:
    return import_module(f"trainmark.train.{kind}.{name}")


def _training(feed: Feed) -> tf.data.Dataset:
    return feed.training()


def _synthetic_feed(settings: Settings, strategy: BaseStrategy, model: keras.Model, seed: int) -> Feed:
    open_size = _length(settings) if catalog.is_text(settings) else settings.get("image_size")
    feeds = []
    for replica, device in zip(strategy.replicas, strategy.devices, strict=True):
        share = Share(replica, strategy.size, settings["batch_size"], seed)
        with tf.device(device):
            feeds.append(synthetic_feed(model, share, open_size or _OPEN_IMAGE_SIZE))
    return side_by_side(feeds)


def _real_feed(settings: Settings, strategy: BaseStrategy, data: Path, seed: int) -> Feed | None:
    if settings["dataset"] == catalog.SYNTHETIC:
        return None
    entry = catalog.DATASETS.get(settings["dataset"])
    loaded = plug_in("datasets", entry.module).load(data) if entry else None

    def feed_of(share: Share) -> Feed:
        # The same for every replica, so that the user's pipeline may shuffle before it shards.
        keras.utils.set_random_seed(seed % 2**31)
        if loaded is None:
            return user_feed(settings, share, strategy)
        if isinstance(loaded, Images):
            return image_feed(loaded, share, settings.get("image_size"))
        if buckets := _buckets(settings):
            return bucketed_feed(loaded, share, buckets)
        return running_text_feed(loaded, share, _length(settings))

    feeds = []
    for replica in strategy.replicas:
        with strategy.input_scope(replica):
            feeds.append(feed_of(Share(replica, strategy.size, settings["batch_size"], seed)))
    return side_by_side(feeds)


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
