"""What a DataLoader tells about its batches."""

from __future__ import annotations

import weakref
from typing import Any, Callable  # noqa: UP035

from torch import Tensor
from torch.utils.data import BatchSampler, IterableDataset, default_collate

from trainmark.train.hooks.pytorch.tensors import find_tensors


class Feed:
    """One pass over a DataLoader, for training or for something else."""

    def __init__(self, loader: Any) -> None:
        self.loader = weakref.ref(loader)
        self.iterator: Callable[[], object] = lambda: None
        batch_sampler = loader.batch_sampler
        sampler = getattr(batch_sampler, "sampler", loader.sampler)
        # The most samples in a batch, and the ranks among which a DistributedSampler deals them out.
        self.batch_size: int | None = getattr(batch_sampler, "batch_size", None)
        self.replicas: int | None = getattr(sampler, "num_replicas", None)
        # An iterable data set's length is a guess, and asking the loader for it can make the loader warn.
        has_indices = not isinstance(loader.dataset, IterableDataset)
        is_plain = has_indices and type(batch_sampler) is BatchSampler
        self._samples = _length(sampler) if is_plain else 0
        self._stacks_samples = loader.collate_fn is default_collate and batch_sampler is not None
        # The length of a sampler of the user's may be costly, or draw random numbers.
        self.length = _length(batch_sampler) if is_plain or _is_accelerates(batch_sampler) else 0
        self.yielded = 0
        self.has_ended = False
        self.is_for_training = False

    @property
    def is_used_up(self) -> bool:
        return self.has_ended or 0 < self.length <= self.yielded

    def count_next(self, batch: Any) -> int | None:
        """Return how many items of the data set the next batch holds, if that is certain."""
        self.yielded += 1
        if self._stacks_samples and type(batch) is list and batch and isinstance(batch[0], Tensor):
            return int(batch[0].shape[0])  # the usual case, at less cost
        if self._stacks_samples and (tensors := find_tensors(batch)):
            return int(tensors[0].shape[0])
        if self.batch_size and (left := self._samples - (self.yielded - 1) * self.batch_size) > 0:
            return min(left, self.batch_size)
        return None


def _is_accelerates(batch_sampler: Any) -> bool:
    return type(batch_sampler).__name__ == "BatchSamplerShard"


def _length(sampler: Any) -> int:
    try:
        return len(sampler)
    except Exception:  # noqa: BLE001 (it may have no end, and the script may never ask for its length)
        return 0
