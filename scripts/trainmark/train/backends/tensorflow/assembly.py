"""Makes the strategy, data, model and engine that the settings name."""

from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from trainmark.schema import catalog
from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.feeds import Feed, Share, side_by_side
from trainmark.train.backends.tensorflow.feeds.images import image_feed
from trainmark.train.backends.tensorflow.feeds.synthetic import synthetic_feed
from trainmark.train.backends.tensorflow.feeds.text import bucketed_feed, running_text_feed
from trainmark.train.backends.tensorflow.feeds.user import user_feed
from trainmark.train.backends.tensorflow.learner import Learner, StepMaker
from trainmark.train.backends.tensorflow.models import Request
from trainmark.train.backends.tensorflow.modes import BaseEngine
from trainmark.train.backends.tensorflow.strategies import BaseStrategy
from trainmark.train.datasets import Images

_OPEN_IMAGE_SIZE = 224


def make_synthetic_feed(
    settings: TrainingSettings, strategy: BaseStrategy, model: keras.Model, seed: int
) -> Feed:
    open_size = _length(settings) if settings.is_text else settings.image_size
    feeds = []
    for replica, device in zip(strategy.replicas, strategy.devices, strict=True):
        share = Share(replica, strategy.size, settings.batch_size, seed)
        with tf.device(device):
            feeds.append(synthetic_feed(model, share, open_size or _OPEN_IMAGE_SIZE))
    return side_by_side(feeds)


def make_real_feed(settings: TrainingSettings, strategy: BaseStrategy, data: Path, seed: int) -> Feed | None:
    if settings.is_synthetic:
        return None
    entry = settings.dataset_facts
    loaded = import_module(f"trainmark.train.datasets.{entry.module}").load(data) if entry else None

    def feed_of(share: Share) -> Feed:
        # The same for every replica, so that the user's pipeline may shuffle before it shards.
        keras.utils.set_random_seed(seed % 2**31)
        if loaded is None:
            return user_feed(settings, share, strategy)
        if isinstance(loaded, Images):
            return image_feed(loaded, share, settings.image_size)
        if buckets := _buckets(settings):
            return bucketed_feed(loaded, share, buckets)
        return running_text_feed(loaded, share, _length(settings))

    feeds = []
    for replica in strategy.replicas:
        with strategy.input_scope(replica):
            feeds.append(feed_of(Share(replica, strategy.size, settings.batch_size, seed)))
    return side_by_side(feeds)


def make_model(settings: TrainingSettings, feed: Feed | None) -> keras.Model:
    entry = settings.model_facts
    shape: tuple[int | None, ...] | None = entry.shape
    if feed:
        shape = feed.shape
    elif size := settings.image_size:
        shape = size, size, entry.shape[-1] if entry.shape else 3
    request = Request(
        name=settings.model,
        shape=shape,
        classes=feed.classes if feed and feed.classes else entry.classes,
        args=settings.model_args,
        batch_size=settings.batch_size,
        carry_state=not (_buckets(settings) or catalog.is_user_code(settings.dataset)),
    )
    return plug_in("models", entry.module).build(request)


def _length(settings: TrainingSettings) -> int:
    return int(settings.dataset_args.get("sequence_length", catalog.SEQUENCE_LENGTH))


def _buckets(settings: TrainingSettings) -> list[int]:
    return list(settings.dataset_args.get("buckets", []))


def plug_in(kind: str, name: str) -> Any:
    return import_module(f"{__package__}.{kind}.{name}")


def connect(settings: TrainingSettings) -> BaseStrategy:
    keras.mixed_precision.set_global_policy(settings.precision)
    strategy: BaseStrategy = plug_in("strategies", settings.strategy_facts.module).Strategy(settings)
    return strategy


def make_engine(
    settings: TrainingSettings, learner: Learner, feed: Feed, step: StepMaker | None = None
) -> BaseEngine:
    mode = settings.mode if settings.strategy_facts.synchronous else "scheduled"
    engine: BaseEngine = plug_in("modes", mode).Engine(learner, feed, step)
    return engine
