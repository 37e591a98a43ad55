"""A worker's words, each labelled with the next: one running text, or sentences in buckets by length."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainmark.train.batches import PADDING, BatchOrder, WorkerShare
from trainmark.train.datasets import END, Text
from trainmark.train.errors import InputError

# The last axis holds a word and its label.
Pairs = NDArray[np.int32]


@dataclass(frozen=True)
class TextBatches:
    description: str
    # Padded to the longest. A batch is cut to the length of its sequences.
    training: Pairs
    lengths: NDArray[np.int64]
    order: BatchOrder
    # The batches for validation, and for test if there are any.
    held_out: dict[str, list[Pairs]]
    vocabulary: int

    @property
    def one_of_each_length(self) -> NDArray[np.int64]:
        """Return a row of example numbers for one batch of each length."""
        _, steps = np.unique(self.lengths[self.order.places[:, 0]], return_index=True)
        return self.order.places[steps]


def running_text(text: Text, share: WorkerShare, length: int) -> TextBatches:
    """Cut a text into batches in which each row continues the same row of the batch before."""
    rows = share.size * share.batch_size

    def batches(pairs: Pairs) -> Pairs:
        own: Pairs = pairs.reshape(share.size, share.batch_size, -1, length, 2)[share.rank]
        return own.swapaxes(0, 1)

    training, *held_out = (_pairs(tokens) for tokens in text.splits.values())
    steps = _at_least_one(len(training) // (rows * length))
    sequences = batches(training[: steps * rows * length]).reshape(-1, length, 2)
    lengths = np.full(len(sequences), length)
    order = BatchOrder(lengths, np.arange(len(sequences)).reshape(steps, -1), seed=None)
    evaluation = [list(batches(_padded(pairs, rows * length))) for pairs in held_out]
    return _described(text, sequences, lengths, order, evaluation)


def bucketed_text(text: Text, share: WorkerShare, bucket_lengths: list[int]) -> TextBatches:
    """Batch sentences by length. All workers take the same bucket at each step, so that none waits."""
    rows, longest = share.size * share.batch_size, max(bucket_lengths)

    def own_batches(whole: NDArray[Any]) -> NDArray[Any]:
        cut = whole[: len(whole) // rows * rows]
        return cut.reshape(-1, share.size, share.batch_size, *whole.shape[1:])[:, share.rank]

    training, *held_out = (_buckets(_pairs(tokens), bucket_lengths) for tokens in text.splits.values())
    sequences = np.concatenate(
        [np.pad(bucket, [(0, 0), (0, longest - bucket.shape[1]), (0, 0)]) for bucket in training]
    )
    lengths = np.concatenate([np.full(len(bucket), bucket.shape[1]) for bucket in training])
    places = np.concatenate([own_batches(np.flatnonzero(lengths == each)) for each in np.unique(lengths)])
    _at_least_one(len(places))
    evaluation = [
        [batch for bucket in buckets for batch in own_batches(_padded(bucket, rows))] for buckets in held_out
    ]
    return _described(text, sequences, lengths, BatchOrder(lengths, places, share.seed), evaluation)


def _described(
    text: Text, training: Pairs, lengths: NDArray[np.int64], order: BatchOrder, evaluation: list[list[Pairs]]
) -> TextBatches:
    sizes = " / ".join(str(len(tokens)) for tokens in text.splits.values())
    held_out = dict(zip(list(text.splits)[1:], evaluation, strict=True))
    description = f"{sizes} tokens, {text.vocabulary} words"
    return TextBatches(description, training, lengths, order, held_out, text.vocabulary)


def _pairs(tokens: NDArray[np.int32]) -> Pairs:
    """Pair each token with the next. Every token is a label once, and the first one follows END."""
    return np.stack([np.insert(tokens[:-1], 0, END), tokens], axis=-1)


def _padded(pairs: Pairs, multiple: int) -> Pairs:
    filler = np.broadcast_to(np.array([END, PADDING], np.int32), (-len(pairs) % multiple, *pairs.shape[1:]))
    return np.concatenate([pairs, filler])


def _buckets(pairs: Pairs, lengths: list[int]) -> list[Pairs]:
    """Put each sentence into the shortest bucket that holds it. One that is too long for all is split."""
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
