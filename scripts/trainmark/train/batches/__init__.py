"""Which examples a worker gets in which step, the same in every framework."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The label of a position that only fills up a batch.
PADDING = -1
# Its square fits into 64 bits.
_PRIME = 2**31 - 1
_MULTIPLIER, _SQUARINGS = 1_103_515_245, 4

Function = Callable[..., Any]
_ARGSORT, _TAKE = partial(np.argsort, kind="stable"), partial(np.take, axis=0)


@dataclass(frozen=True)
class WorkerShare:
    """Says which part of the data one worker gets."""

    rank: int
    size: int
    batch_size: int
    # The same on every rank.
    seed: int


@dataclass(frozen=True)
class BatchOrder:
    """Each epoch shuffles the examples within their groups, cuts them into batches, and shuffles those."""

    # For each example, in ascending order.
    groups: NDArray[np.int64]
    # For each step, the places of this worker's batch among the shuffled examples.
    places: NDArray[np.int64]
    # None leaves all in its order.
    seed: int | None

    def examples(self, epoch: Any, argsort: Function = _ARGSORT, take: Function = _TAKE) -> Any:
        """Return a row of example numbers for each step of an epoch.

        With a framework's own `argsort` and `take`, this can be computed in a graph.
        """
        if self.seed is None:
            return self.places
        shuffled = argsort(_random_keys(len(self.groups), epoch, 2 * self.seed) + self.groups * _PRIME)
        steps = argsort(_random_keys(len(self.places), epoch, 2 * self.seed + 1))
        return take(shuffled, take(self.places, steps))


def _random_keys(count: int, epoch: Any, seed: int) -> Any:
    """Return random sort keys by integer arithmetic alone, since no two frameworks share a generator."""
    first = np.random.RandomState(seed % 2**32).randint(_PRIME, size=count)
    keys = (epoch * _MULTIPLIER + first) % _PRIME
    for _ in range(_SQUARINGS):
        keys = (keys * keys % _PRIME + _MULTIPLIER) % _PRIME
    return keys
