"""A process per worker, with TensorFlow's own collectives. The launcher sets TF_CONFIG."""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.strategies.distribute import DistributeStrategy


class Strategy(DistributeStrategy):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__(settings)
        self.transport, options = choose_communication(settings.on_gpu)
        self.distribution = tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
        self.rank = self.distribution.cluster_resolver.task_id
        self.size = self.distribution.num_replicas_in_sync

    def broadcast(self, variables: list[tf.Variable]) -> None:
        for variable in variables:
            (own,) = self.copies(variable)
            if variable.dtype.is_floating:  # the others are seeds and counters
                own.assign(self._sum(own.read_value() if self.rank == 0 else tf.zeros_like(own)))

    def gather(self, *values: float) -> NDArray[np.float64]:
        rows = np.zeros((self.size, len(values)))
        rows[self.rank] = values
        return np.asarray(self._sum(tf.constant(rows)))

    def _sum(self, tensor: tf.Tensor) -> tf.Tensor:
        spread = self.distribution.experimental_distribute_values_from_function(lambda _: tensor)
        return self.distribution.reduce("SUM", spread, axis=None)


def choose_communication(on_gpu: bool) -> tuple[str, tf.distribute.experimental.CommunicationOptions]:
    """Return the transport and its options. TensorFlow's default is gRPC, also between GPUs."""
    kinds = tf.distribute.experimental.CommunicationImplementation
    transport, kind = ("nccl", kinds.NCCL) if on_gpu else ("grpc", kinds.RING)
    return transport, tf.distribute.experimental.CommunicationOptions(implementation=kind)
