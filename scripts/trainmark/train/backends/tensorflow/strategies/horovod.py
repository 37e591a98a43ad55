"""A process per worker, with gradients averaged by Horovod.

It calls the collectives directly, since under Keras 3 only our build's hvd.DistributedOptimizer synchronises.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import horovod
import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.strategies import BaseStrategy


class Strategy(BaseStrategy):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__(settings)
        if settings.profile == "trace":
            os.environ["HOROVOD_TIMELINE"] = "DYNAMIC"
        hvd.init()
        self.rank, self.size = hvd.rank(), hvd.size()
        # Horovod's own tape does not reduce then. Copies to itself would inflate every speedup.
        self._is_only_worker = self.size == 1 and max(settings.worker_counts) == 1
        controller = "gloo" if hvd.gloo_enabled() else "mpi"
        self.transport = "nccl" if settings.on_gpu and hvd.nccl_built() else controller
        self.software = {"horovod": horovod.__version__, "controller": controller}
        self._compression = hvd.Compression.fp16 if settings.fp16_allreduce else hvd.Compression.none
        # As in Horovod's own tape. Called eagerly, each collective would wait for the one before it.
        self._reduce_in_graph = tf.function(self._reduce, autograph=False)

    def reduce(self, tensors: list[tf.Tensor], operation: str = "mean") -> list[tf.Tensor]:
        if self._is_only_worker:
            return tensors
        return list((self._reduce_in_graph if tf.executing_eagerly() else self._reduce)(tensors, operation))

    def broadcast(self, variables: list[tf.Variable]) -> None:
        if not self._is_only_worker:
            _broadcast_in_graph(variables)

    def gather(self, *values: float) -> NDArray[np.float64]:
        with tf.device("CPU"):
            return np.asarray(hvd.allgather(tf.constant([values], tf.float64), name="gather"))

    @contextmanager
    def timeline(self, file: Path) -> Iterator[None]:
        hvd.start_timeline(str(file))
        yield
        hvd.stop_timeline()
        self.gather(0)  # the file is closed in Horovod's next cycle

    def _reduce(self, tensors: list[tf.Tensor], operation: str) -> list[tf.Tensor]:
        """Reduce each tensor in a collective of its own, so that it overlaps the backward pass."""
        op = hvd.Sum if operation == "sum" else hvd.Average
        return [hvd.allreduce(tensor, op=op, compression=self._compression) for tensor in tensors]


def _broadcast(variables: list[tf.Variable]) -> None:
    for index, variable in enumerate(variables):
        variable.assign(hvd.broadcast(tf.convert_to_tensor(variable), root_rank=0, name=f"variable{index}"))


_broadcast_in_graph = tf.function(_broadcast, autograph=False)
