"""A worker's part of some labelled images."""

import hashlib
from dataclasses import dataclass

import numpy as np

from trainmark.train.batches import BatchOrder, WorkerShare
from trainmark.train.datasets import Images, Split
from trainmark.train.errors import InputError


@dataclass(frozen=True)
class ImageBatches:
    description: str
    training: Split
    order: BatchOrder
    validation: Split
    # Rows, columns and channels, once they are resized.
    shape: tuple[int, int, int]
    classes: int


def image_batches(images: Images, share: WorkerShare, image_size: int) -> ImageBatches:
    _, height, width, channels = images.training.pixels.shape
    shard = images.training.shard(share.rank, share.size)
    # The same on every rank, although shards can differ by one example.
    steps = len(images.training) // share.size // share.batch_size
    if not steps:
        raise InputError(
            f"a batch for each worker exceeds the {len(images.training)} examples. Lower batch_size"
        )
    places = np.arange(steps * share.batch_size).reshape(steps, -1)
    fingerprint = hashlib.sha256(shard.pixels.tobytes()).hexdigest()[:16]
    return ImageBatches(
        description=f"a shard of {len(shard)} of {len(images.training)} examples, fingerprint {fingerprint}",
        training=shard,
        order=BatchOrder(np.zeros(len(shard), np.int64), places, share.seed + share.rank),
        validation=images.validation.shard(share.rank, share.size),
        shape=(image_size or height, image_size or width, channels),
        classes=images.classes,
    )
