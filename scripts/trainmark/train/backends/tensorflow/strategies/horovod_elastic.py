"""Horovod's collectives in a world that workers may leave and join."""

import os

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.strategies import horovod


class Strategy(horovod.Strategy):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__(settings)
        self._number = int(os.environ["TRAINMARK_WORKER"])
        # Until its first synchronisation a newcomer sets up alone, as one of the first workers would.
        self.is_newcomer = self._number >= settings.workers
        if self.is_newcomer:
            self.rank, self.size = 0, settings.workers

    @property
    def worker(self) -> int:
        return self._number

    def broadcast(self, variables: list[tf.Variable]) -> None:
        if not self.is_newcomer:
            super().broadcast(variables)

    def gather(self, *values: float) -> NDArray[np.float64]:
        return np.array([values], dtype=np.float64) if self.is_newcomer else super().gather(*values)
