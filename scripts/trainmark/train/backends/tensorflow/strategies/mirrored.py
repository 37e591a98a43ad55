"""One process, with a copy of the variables on each of its devices."""

import tensorflow as tf

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.strategies.distribute import DistributeStrategy


class Strategy(DistributeStrategy):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__(settings)
        self.size = len(self.devices)
        self.transport, reduction = choose_reduction(self.devices)
        self.distribution = tf.distribute.MirroredStrategy(self.devices, cross_device_ops=reduction)

    def claim_devices(self, count: int = 1) -> list[str]:
        devices = super().claim_devices(self.settings.workers)
        return [*devices, "/device:CPU:0"] if self.settings.strategy_args.with_cpu else devices

    def broadcast(self, variables: list[tf.Variable]) -> None:
        for variable in variables:
            variable.assign(self.copies(variable)[0].read_value())


def choose_reduction(devices: list[str]) -> tuple[str, tf.distribute.CrossDeviceOps]:
    """Return the transport and the way to reduce. TensorFlow's default would fail in a session."""
    if all("GPU" in device for device in devices):
        return "nccl", tf.distribute.NcclAllReduce()
    return "copies", tf.distribute.ReductionToOneDevice()
