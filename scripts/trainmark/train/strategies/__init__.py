"""A strategy is a module with `connect(settings)`, which returns a `Strategy`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


class Strategy(Protocol):
    rank: int
    size: int
    software: dict[str, str]

    def average(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """The mean over all workers."""

    def broadcast(self, variables: list[tf.Variable]) -> None:
        """Gives every worker the values of rank 0."""

    def gather(self, *values: float) -> NDArray[np.float64]:
        """A row of values from each worker. Returns when all have called it."""

    def timeline(self, file: Path) -> AbstractContextManager[object]:
        """Records the communication, if there is any, for `profile: trace`."""
