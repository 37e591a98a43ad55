"""Batches from the user's own `file.py:function`."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any

from torch.utils.data import DataLoader

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared import user_code
from trainmark.train.backends.torch.feeds import Batch, Feed, Mover
from trainmark.train.backends.torch.nests import tensors_in
from trainmark.train.backends.torch.strategies import BaseStrategy
from trainmark.train.batches import WorkerShare
from trainmark.train.errors import InputError


def user_feed(settings: TrainingSettings, share: WorkerShare, strategy: BaseStrategy, move: Mover) -> Feed:
    name = settings.dataset
    loaders = _loaders(name, user_code.call_for_data(settings, share))
    training, *held_out = loaders
    first = _first_batch(name, training, share.batch_size)
    steps, shapes_seen = 0, set[object]()
    if settings.epochs or settings.target:
        # All workers take the same number of steps, or the others would wait for ever.
        steps = int(strategy.gather(_length(name, training)).min())

    def epochs() -> Iterator[Batch]:
        for epoch in count():
            for sampler in (getattr(training, each, None) for each in ("sampler", "batch_sampler")):
                getattr(sampler, "set_epoch", int)(epoch)  # or a DistributedSampler repeats its order
            is_empty = True
            for batch in islice(training, steps or None):
                shapes_seen.add(tuple(tensor.shape[1:] for tensor in tensors_in(batch[0])))
                is_empty = False
                yield move(batch)
            if is_empty:
                raise InputError(f"the batches of {name} ran out. Return a DataLoader, which can start again")

    shape = tuple(tensors_in(first[0])[0].shape[1:])
    return Feed(
        description=f"from {name}",
        training=epochs,
        shape_samples=[move(first)],
        steps_per_epoch=steps,
        evaluation={
            split: partial(map, move, loader)
            for split, loader in zip(("validation", "test"), held_out, strict=False)
        },
        shape=(*shape[1:], shape[0]) if len(shape) == 3 else shape,
        shapes_seen=shapes_seen,
    )


def _loaders(name: str, returned: Any) -> list[Any]:
    """Return the loaders that the user's function gave. Any list but one of loaders is a loader."""
    is_several = isinstance(returned, tuple) or (
        isinstance(returned, list) and all(isinstance(each, DataLoader) for each in returned)
    )
    loaders = list(returned) if is_several else [returned]
    if not 1 <= len(loaders) <= 3 or not all(isinstance(each, Iterable) for each in loaders):
        raise _not_a_loader(name)
    if any(isinstance(each, Iterator) for each in loaders[1:]):
        raise InputError(f"the validation or test data of {name} can be read only once. Return a DataLoader")
    return loaders


def _first_batch(name: str, loader: Any, batch_size: int) -> Any:
    first = next(iter(loader), None)
    if not (isinstance(first, tuple | list) and len(first) == 2 and all(map(tensors_in, first))):
        raise _not_a_loader(name)
    if any(tensor.shape[:1] != (batch_size,) for tensor in tensors_in(first)):
        raise InputError(f"{name} did not start with a batch of {batch_size}. Batch by its first argument")
    return first


def _length(name: str, loader: Any) -> int:
    try:
        return len(loader)
    except TypeError:
        raise InputError(
            f"{name} has no length, and so no epochs. Give it a __len__, or give steps"
        ) from None


def _not_a_loader(name: str) -> InputError:
    return InputError(
        f"{name} must return a DataLoader of (inputs, labels) as tensors, or a tuple of those for training, "
        "validation and test"
    )
