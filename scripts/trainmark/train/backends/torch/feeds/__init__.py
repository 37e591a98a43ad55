"""The batches that one worker gets, on its device. Images have their channels first, as PyTorch expects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.torch.nests import map_tensors

# Inputs and labels: tensors, or nests of them.
Batch = tuple[Any, Any]
Stream = Callable[[], Iterator[Batch]]
# Takes a batch to the device.
Mover = Callable[[Batch], Batch]


@dataclass(frozen=True)
class Feed:
    description: str
    # An endless stream of batches, from the beginning at each call.
    training: Stream
    # A batch of each shape, so that none is compiled or timed by cuDNN while the clock runs.
    shape_samples: list[Batch]
    steps_per_epoch: int = 0
    # This worker's part of the validation data, and of the test data if there are any.
    evaluation: dict[str, Stream] = field(default_factory=dict)
    # With the channels last, as the catalog has it.
    shape: tuple[int | None, ...] | None = None
    classes: int | None = None
    # Of the inputs of one example, in the batches so far.
    shapes_seen: set[object] = field(default_factory=set)


def device_mover(settings: TrainingSettings, device: torch.device) -> Mover:
    is_pinned = settings.on_gpu and settings.is_tuned("pinned_memory")

    def move(tensor: torch.Tensor) -> torch.Tensor:
        return (tensor.pin_memory() if is_pinned and tensor.is_cpu else tensor).to(
            device, non_blocking=is_pinned
        )

    return partial(map_tensors, move)
