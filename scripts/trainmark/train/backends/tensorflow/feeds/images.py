"""Batches of labelled images."""

import hashlib

import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Batch, Feed, Share
from trainmark.train.datasets import Images, Split
from trainmark.train.errors import InputError


def image_feed(images: Images, share: Share, image_size: int) -> Feed:
    _, height, width, channels = images.training.pixels.shape
    sides = (image_size, image_size) if image_size else (height, width)
    shard = images.training.shard(share.rank, share.size)
    # The same on every rank, although shards can differ by one example.
    steps_per_epoch = len(images.training) // share.size // share.batch_size
    if not steps_per_epoch:
        raise InputError(
            f"a batch for each worker exceeds the {len(images.training)} examples. Lower batch_size"
        )
    examples = _examples(shard)

    def scale(pixels: tf.Tensor, labels: tf.Tensor) -> Batch:
        scaled = tf.cast(pixels, tf.float32) / 255
        return (scaled if sides == (height, width) else tf.image.resize(scaled, sides)), labels

    def training() -> tf.data.Dataset:
        shuffled = examples.shuffle(len(shard), seed=share.seed + share.rank)
        epoch = shuffled.batch(share.batch_size, drop_remainder=True).take(steps_per_epoch)
        return epoch.repeat().map(scale).prefetch(2)

    validation = _examples(images.validation.shard(share.rank, share.size))
    fingerprint = hashlib.sha256(shard.pixels.tobytes()).hexdigest()[:16]
    return Feed(
        description=f"a shard of {len(shard)} of {len(images.training)} examples, fingerprint {fingerprint}",
        training=training,
        steps_per_epoch=steps_per_epoch,
        evaluation={"validation": validation.batch(share.batch_size).map(scale)},
        shape=(*sides, channels),
        classes=images.classes,
    )


def _examples(split: Split) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices((split.pixels, split.labels))
