"""Makes the strategy, data, model and engine that the settings name."""

from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared.workload import (
    OPEN_IMAGE_SIZE,
    load_batches,
    model_request,
    sequence_length,
)
from trainmark.train.backends.tensorflow.feeds import Feed, combine_replica_feeds
from trainmark.train.backends.tensorflow.feeds.images import image_feed
from trainmark.train.backends.tensorflow.feeds.synthetic import synthetic_feed
from trainmark.train.backends.tensorflow.feeds.text import text_feed
from trainmark.train.backends.tensorflow.feeds.user import user_feed
from trainmark.train.backends.tensorflow.learner import Learner, StepMaker
from trainmark.train.backends.tensorflow.modes import BaseEngine
from trainmark.train.backends.tensorflow.strategies import BaseStrategy
from trainmark.train.batches import WorkerShare
from trainmark.train.batches.images import ImageBatches


def make_synthetic_feed(
    settings: TrainingSettings, strategy: BaseStrategy, model: keras.Model, seed: int
) -> Feed:
    open_size = sequence_length(settings) if settings.is_text else settings.image_size
    feeds = []
    for replica, device in zip(strategy.replicas, strategy.devices, strict=True):
        share = WorkerShare(replica, strategy.size, settings.batch_size, seed)
        with tf.device(device):
            feeds.append(synthetic_feed(model, share, open_size or OPEN_IMAGE_SIZE))
    return combine_replica_feeds(feeds)


def make_real_feed(settings: TrainingSettings, strategy: BaseStrategy, data: Path, seed: int) -> Feed | None:
    if settings.is_synthetic:
        return None
    batches_of = load_batches(settings, data) if settings.dataset_facts else None

    def feed_of(share: WorkerShare) -> Feed:
        # The same for every replica, so that the user's pipeline may shuffle before it shards.
        keras.utils.set_random_seed(seed % 2**31)
        if batches_of is None:
            return user_feed(settings, share, strategy)
        batches = batches_of(share)
        return image_feed(batches) if isinstance(batches, ImageBatches) else text_feed(batches)

    feeds = []
    for replica in strategy.replicas:
        with strategy.input_scope(replica):
            feeds.append(feed_of(WorkerShare(replica, strategy.size, settings.batch_size, seed)))
    return combine_replica_feeds(feeds)


def make_model(settings: TrainingSettings, feed: Feed | None) -> keras.Model:
    request = model_request(settings, feed.shape if feed else None, feed.classes if feed else None)
    return load_plugin("models", settings.model_facts.module).build(request)


def load_plugin(kind: str, name: str) -> Any:
    return import_module(f"{__package__}.{kind}.{name}")


def make_strategy(settings: TrainingSettings) -> BaseStrategy:
    keras.mixed_precision.set_global_policy(settings.precision)
    strategy: BaseStrategy = load_plugin("strategies", settings.strategy_facts.module).Strategy(settings)
    return strategy


def make_engine(
    settings: TrainingSettings, learner: Learner, feed: Feed, step: StepMaker | None = None
) -> BaseEngine:
    mode = settings.mode if settings.strategy_facts.synchronous else "scheduled"
    engine: BaseEngine = load_plugin("modes", mode).Engine(learner, feed, step)
    return engine
