"""The batches that one worker gets."""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

import keras
import numpy as np
import tensorflow as tf

from trainmark.train import catalog
from trainmark.train.datasets import Images, Split

Batch = tuple[tf.Tensor, tf.Tensor]


@dataclass(frozen=True)
class Feed:
    shape: tuple[int, int, int]
    classes: int
    # An endless stream of batches, from the beginning at each call.
    training: Callable[[], Iterator[Batch]]
    description: str
    steps_per_epoch: int = 0
    validation: tf.data.Dataset | None = None


def make_feed(settings: catalog.Settings, rank: int, size: int, seed: int) -> Feed:
    if settings["dataset"] == catalog.SYNTHETIC:
        return _synthetic(settings, seed)
    images = import_module(f"trainmark.train.datasets.{settings['dataset']}").load()
    return _real(images, settings, rank, size, seed)


def _synthetic(settings: catalog.Settings, seed: int) -> Feed:
    """One random batch that stays on the device, so that input costs nothing."""
    model = catalog.model_named(settings["model"])
    side = settings.get("image_size") or model.image_size or _native_image_size(settings["model"])
    shape = (side, side, model.channels)
    random = np.random.default_rng(seed)
    pixels = random.random((settings["batch_size"], *shape), dtype=np.float32)
    labels = random.integers(model.classes, size=settings["batch_size"], dtype=np.int32)
    batch = tf.identity(pixels), tf.identity(labels)
    return Feed(shape, model.classes, lambda: itertools.repeat(batch), "one random batch")


def _native_image_size(application: str) -> int:
    # Keras tells the size only by building the model.
    return int(getattr(keras.applications, application)(weights=None).input_shape[1] or 224)


def _real(images: Images, settings: catalog.Settings, rank: int, size: int, seed: int) -> Feed:
    batch_size = settings["batch_size"]
    _, native_side, _, channels = images.training.pixels.shape
    side = settings.get("image_size", native_side)
    shard = images.training.shard(rank, size)
    # The same on every rank, although shards can differ by one example.
    steps_per_epoch = len(images.training) // size // batch_size

    def scale(pixels: tf.Tensor, labels: tf.Tensor) -> Batch:
        scaled = tf.cast(pixels, tf.float32) / 255
        return (scaled if side == native_side else tf.image.resize(scaled, (side, side))), labels

    def training() -> Iterator[Batch]:
        shuffled = _examples(shard).shuffle(len(shard), seed=seed)
        epoch = shuffled.batch(batch_size, drop_remainder=True).take(steps_per_epoch)
        batches: Iterator[Batch] = iter(epoch.repeat().map(scale).prefetch(2))
        return batches

    fingerprint = hashlib.sha256(shard.pixels.tobytes()).hexdigest()[:16]
    return Feed(
        shape=(side, side, channels),
        classes=images.classes,
        training=training,
        description=f"a shard of {len(shard)} of {len(images.training)} examples, fingerprint {fingerprint}",
        steps_per_epoch=steps_per_epoch,
        validation=_examples(images.validation.shard(rank, size)).batch(batch_size).map(scale),
    )


def _examples(split: Split) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices((split.pixels, split.labels))
