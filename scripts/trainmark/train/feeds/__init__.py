"""The batches that one worker gets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

# Inputs and labels: tensors, or nests of them.
Batch = tuple[Any, Any]
# The label of a position that only fills up a batch.
PADDING = -1


@dataclass(frozen=True)
class Share:
    """Which part of the data is this worker's."""

    rank: int
    size: int
    batch_size: int
    # The same on every rank.
    seed: int


@dataclass(frozen=True)
class Feed:
    description: str
    # An endless stream of batches, from the beginning at each call.
    training: Callable[[], tf.data.Dataset]
    steps_per_epoch: int = 0
    # This worker's part of the validation data, and of the test data if there are any.
    evaluation: dict[str, tf.data.Dataset] = field(default_factory=dict)
    shape: tuple[int | None, ...] | None = None
    classes: int | None = None
    # A batch of each shape, so that none is traced or compiled while the clock runs.
    primers: tf.data.Dataset | None = None
    # The only batch of synthetic data, already on the device.
    constant: Batch | None = None
