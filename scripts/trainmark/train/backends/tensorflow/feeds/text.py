"""Batches of words, each labelled with the next."""

import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Batch, Feed, endless_examples
from trainmark.train.batches.text import TextBatches


def text_feed(text: TextBatches) -> Feed:
    """Return a feed of text. It avoids from_generator, which retunes malloc and so slows every step."""
    sequences, lengths = tf.constant(text.training), tf.constant(text.lengths)
    has_one_length = text.lengths.min() == text.training.shape[1]

    def batch(examples: tf.Tensor) -> Batch:
        pairs = tf.gather(sequences, examples)
        if not has_one_length:
            pairs = pairs[:, : lengths[examples[0]]]
        return pairs[..., 0], pairs[..., 1]

    return Feed(
        description=text.description,
        training=lambda: endless_examples(text.order).map(batch).prefetch(2),
        steps_per_epoch=len(text.order.places),
        evaluation={
            split: [(pairs[..., 0], pairs[..., 1]) for pairs in batches]
            for split, batches in text.held_out.items()
        },
        classes=text.vocabulary,
        shape_samples=tf.data.Dataset.from_tensor_slices(text.one_of_each_length).map(batch),
    )
