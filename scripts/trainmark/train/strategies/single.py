"""One worker, and no communication."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.train.catalog import Settings


class Single:
    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        self.software: dict[str, str] = {}

    def average(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        return gradients

    def broadcast(self, variables: list[tf.Variable]) -> None:
        pass

    def gather(self, *values: float) -> NDArray[np.float64]:
        return np.array([values], dtype=np.float64)

    def timeline(self, file: Path) -> AbstractContextManager[object]:
        return nullcontext()


def connect(settings: Settings) -> Single:
    return Single()
