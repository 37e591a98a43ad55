"""The batches that one worker gets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf

from trainmark.train.batches import BatchOrder

# Inputs and labels: tensors, or nests of them.
Batch = tuple[Any, Any]


@dataclass(frozen=True)
class Feed:
    description: str
    # An endless stream of batches, from the beginning at each call.
    training: Callable[[], tf.data.Dataset]
    steps_per_epoch: int = 0
    # This worker's part of the validation data, and of the test data if there are any.
    evaluation: dict[str, Iterable[Batch]] = field(default_factory=dict)
    shape: tuple[int | None, ...] | None = None
    classes: int | None = None
    # A batch of each shape, so that none is traced or compiled while the clock runs.
    shape_samples: tf.data.Dataset | None = None
    # The only batch of synthetic data, already on the device.
    constant: Batch | None = None
    # If one process feeds several replicas, the feed of each.
    parts: "list[Feed]" = field(default_factory=list)

    def one_of_each_shape(self) -> tf.data.Dataset:
        return self.training().take(1) if self.shape_samples is None else self.shape_samples

    @property
    def shapes(self) -> int:
        return 1 if self.shape_samples is None else len(self.shape_samples)


def endless_examples(order: BatchOrder) -> tf.data.Dataset:
    """Return the example numbers of each step, for one epoch after another."""

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def of_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(order.examples(epoch, tf.argsort, tf.gather))

    return tf.data.Dataset.counter().flat_map(of_epoch)


def combine_replica_feeds(feeds: list[Feed]) -> Feed:
    """Return a feed whose inputs and labels are tuples, with an item from each of the feeds."""
    first = feeds[0]
    if len(feeds) == 1:
        return first

    def zipped(datasets: list[tf.data.Dataset]) -> tf.data.Dataset:
        return tf.data.Dataset.zip(*datasets).map(_regrouped)

    return replace(
        first,
        training=lambda: zipped([feed.training() for feed in feeds]),
        shape_samples=None if first.shape_samples is None else zipped([feed.shape_samples for feed in feeds]),
        constant=first.constant and _regrouped(*(feed.constant for feed in feeds)),
        parts=feeds,
    )


def _regrouped(*batches: Any) -> Batch:
    return tuple(batch[0] for batch in batches), tuple(batch[1] for batch in batches)
