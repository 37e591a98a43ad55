"""A process per worker, with gradients averaged by Horovod.

Under Keras 3, hvd.DistributedOptimizer runs without error and does not synchronise, so the collectives are
called directly.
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

from trainmark.train.catalog import Settings
from trainmark.train.strategies import BaseStrategy


class Strategy(BaseStrategy):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.get("profile") == "trace":
            os.environ["HOROVOD_TIMELINE"] = "DYNAMIC"
        hvd.init()
        self.rank, self.size = hvd.rank(), hvd.size()
        host_transport = "gloo" if hvd.gloo_enabled() else "mpi"
        transport = "nccl" if settings["device"] == "gpu" and hvd.nccl_built() else host_transport
        self.software = {"horovod": horovod.__version__, "transport": transport}
        self._compression = hvd.Compression.fp16 if settings["fp16_allreduce"] else hvd.Compression.none

    def reduce(self, tensors: list[tf.Tensor], operation: str = "mean") -> list[tf.Tensor]:
        op = hvd.Sum if operation == "sum" else hvd.Average
        # One collective for each tensor, as in Horovod's own tape, so that it overlaps the backward pass.
        return [hvd.allreduce(tensor, op=op, compression=self._compression) for tensor in tensors]

    def broadcast(self, variables: list[tf.Variable]) -> None:
        for index, variable in enumerate(variables):
            variable.assign(
                hvd.broadcast(tf.convert_to_tensor(variable), root_rank=0, name=f"variable{index}")
            )

    def gather(self, *values: float) -> NDArray[np.float64]:
        with tf.device("CPU"):
            return np.asarray(hvd.allgather(tf.constant([values], tf.float64), name="gather"))

    @contextmanager
    def timeline(self, file: Path) -> Iterator[None]:
        hvd.start_timeline(str(file))
        yield
        hvd.stop_timeline()
        self.gather(0)  # the file is closed in Horovod's next cycle
