"""Batches of words, each labelled with the next: one running text, or sentences in buckets by length."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.train.backends.tensorflow.feeds import PADDING, Feed, Share
from trainmark.train.datasets import END, Text
from trainmark.train.errors import InputError

# The last axis holds a word and its label.
Pairs = NDArray[np.int32]


def running_text_feed(text: Text, share: Share, length: int) -> Feed:
    """Row i of a batch continues row i of the batch before."""
    rows = share.size * share.batch_size

    def batches(pairs: Pairs) -> Pairs:
        own: Pairs = pairs.reshape(share.size, share.batch_size, -1, length, 2)[share.rank]
        return own.swapaxes(0, 1)

    def dataset(pairs: Pairs) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices((batches(pairs)[..., 0], batches(pairs)[..., 1]))

    training, *held_out = (_pairs(tokens) for tokens in text.splits.values())
    steps = _at_least_one(len(training) // (rows * length))
    epoch = dataset(training[: steps * rows * length])
    evaluation = [dataset(_padded(pairs, rows * length)) for pairs in held_out]
    return _feed(text, epoch.repeat, steps, evaluation)


def bucketed_feed(text: Text, share: Share, lengths: list[int]) -> Feed:
    """At each step all workers take the same bucket, so that none waits for longer sentences."""
    rows = share.size * share.batch_size
    training, *held_out = (_buckets(_pairs(tokens), lengths) for tokens in text.splits.values())
    steps = _at_least_one(sum(len(bucket) // rows for bucket in training))
    own_rows = slice(share.rank * share.batch_size, (share.rank + 1) * share.batch_size)

    # Without from_generator, which retunes malloc for the whole process and so would slow every step.
    def batches(buckets: Iterable[Pairs], shuffled: bool = False) -> tf.data.Dataset:
        parts = []
        for bucket in buckets:
            sentences = tf.data.Dataset.from_tensor_slices(bucket)
            sentences = sentences.shuffle(len(bucket), seed=share.seed) if shuffled else sentences
            parts.append(sentences.batch(rows, drop_remainder=True))
        joined = reduce(tf.data.Dataset.concatenate, parts)
        return joined.map(lambda batch: (batch[own_rows, :, 0], batch[own_rows, :, 1]))

    return _feed(
        text,
        lambda: batches(training, shuffled=True).shuffle(steps, seed=share.seed).repeat().prefetch(2),
        steps,
        evaluation=[batches(_padded(bucket, rows) for bucket in buckets) for buckets in held_out],
        primers=batches(bucket[:rows] for bucket in training),
    )


def _feed(
    text: Text,
    training: Callable[[], tf.data.Dataset],
    steps: int,
    evaluation: list[tf.data.Dataset],
    primers: tf.data.Dataset | None = None,
) -> Feed:
    sizes = " / ".join(str(len(tokens)) for tokens in text.splits.values())
    return Feed(
        description=f"{sizes} tokens, {text.vocabulary} words",
        training=training,
        steps_per_epoch=steps,
        evaluation=dict(zip(list(text.splits)[1:], evaluation, strict=True)),
        classes=text.vocabulary,
        primers=primers,
    )


def _pairs(tokens: NDArray[np.int32]) -> Pairs:
    """Every token is a label once; the first one follows END."""
    return np.stack([np.insert(tokens[:-1], 0, END), tokens], axis=-1)


def _padded(pairs: Pairs, multiple: int) -> Pairs:
    filler = np.broadcast_to(np.array([END, PADDING], np.int32), (-len(pairs) % multiple, *pairs.shape[1:]))
    return np.concatenate([pairs, filler])


def _buckets(pairs: Pairs, lengths: list[int]) -> list[Pairs]:
    """Each sentence in the shortest bucket that holds it. One too long for all is split, and not dropped."""
    buckets: dict[int, list[Pairs]] = {length: [] for length in sorted(lengths)}
    longest = max(lengths)
    for sentence in np.split(pairs, np.flatnonzero(pairs[:-1, 1] == END) + 1):
        for start in range(0, len(sentence), longest):
            piece = sentence[start : start + longest]
            length = next(length for length in buckets if length >= len(piece))
            buckets[length].append(_padded(piece, length))
    return [np.stack(pieces) for pieces in buckets.values() if pieces]


def _at_least_one(steps: int) -> int:
    if not steps:
        raise InputError("a batch for each worker exceeds the training text. Lower batch_size")
    return steps
