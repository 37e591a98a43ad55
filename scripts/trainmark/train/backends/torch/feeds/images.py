"""Batches of labelled images."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import torch
from torch.nn import functional

from trainmark.train.backends.torch.feeds import Batch, Feed, Mover
from trainmark.train.batches.images import ImageBatches
from trainmark.train.datasets import Split


def image_feed(images: ImageBatches, move: Mover) -> Feed:
    sides, (steps, batch_size) = images.shape[:2], images.order.places.shape

    def batch(split: Split, examples: Any) -> Batch:
        # As bytes, which are a quarter of the traffic.
        pixels, labels = move((torch.tensor(split.pixels[examples]), torch.tensor(split.labels[examples])))
        scaled = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format) / 255
        if scaled.shape[2:] != sides:
            scaled = functional.interpolate(scaled, sides, mode="bilinear")
        return scaled, labels.long()

    def training() -> Iterator[Batch]:
        return (batch(images.training, row) for epoch in count() for row in images.order.examples(epoch))

    def validation() -> Iterator[Batch]:
        starts = range(0, len(images.validation), batch_size)
        return (batch(images.validation, slice(start, start + batch_size)) for start in starts)

    return Feed(
        description=images.description,
        training=training,
        shape_samples=[next(training())],
        steps_per_epoch=steps,
        evaluation={"validation": validation},
        shape=images.shape,
        classes=images.classes,
    )
