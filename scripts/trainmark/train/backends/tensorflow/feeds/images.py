"""Batches of labelled images."""

import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Batch, Feed, endless_examples
from trainmark.train.batches.images import ImageBatches


def image_feed(images: ImageBatches) -> Feed:
    pixels, labels = tf.constant(images.training.pixels), tf.constant(images.training.labels)
    sides, (steps, batch_size) = images.shape[:2], images.order.places.shape

    def scale(pixels: tf.Tensor, labels: tf.Tensor) -> Batch:
        scaled = tf.cast(pixels, tf.float32) / 255
        return (scaled if pixels.shape[1:3] == sides else tf.image.resize(scaled, sides)), labels

    def batch(examples: tf.Tensor) -> Batch:
        return scale(tf.gather(pixels, examples), tf.gather(labels, examples))

    validation = tf.data.Dataset.from_tensor_slices((images.validation.pixels, images.validation.labels))
    return Feed(
        description=images.description,
        training=lambda: endless_examples(images.order).map(batch).prefetch(2),
        steps_per_epoch=steps,
        evaluation={"validation": _without_a_lone_example(validation, batch_size).map(scale)},
        shape=images.shape,
        classes=images.classes,
    )


def _without_a_lone_example(examples: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
    """Batch the examples. A single last one joins the batch before, or oneDNN could take minutes."""
    full, rest = divmod(int(examples.cardinality()), batch_size)
    if rest != 1 or not full:
        return examples.batch(batch_size)
    before = (full - 1) * batch_size
    return examples.take(before).batch(batch_size).concatenate(examples.skip(before).batch(batch_size + 1))
