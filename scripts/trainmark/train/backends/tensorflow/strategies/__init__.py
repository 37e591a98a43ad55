"""A strategy is a module with a class `Strategy`, which spreads the one training step over replicas."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.hosts import own_name
from trainmark.schema.settings import TrainingSettings
from trainmark.train.errors import InputError
from trainmark.train.trainer import header_lines

# From a replica's number, inputs and labels to a tensor.
ReplicaFunction = Callable[[int, Any, Any], tf.Tensor]


class BaseStrategy:
    """The base of all strategies, which has one replica in this process and no other."""

    # The update is the same work on every replica, and needs no communication.
    updates_alone = True
    # What carries the gradients between replicas.
    transport = "none"

    def __init__(self, settings: TrainingSettings) -> None:
        self.settings = settings
        # This process computes the replicas from `rank` on, one on each of its devices.
        self.rank, self.size = 0, 1
        self.devices = self.claim_devices()
        self.software: dict[str, str] = {}

    def claim_devices(self, count: int = 1) -> list[str]:
        """Configure TensorFlow before its first operation, and return the devices to compute on."""
        if not self.settings.on_gpu:
            tf.config.set_visible_devices([], "GPU")
            if count > 1:
                logical = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
                tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], logical)
            return [f"/device:CPU:{index}" for index in range(count)]
        gpus = tf.config.list_physical_devices("GPU")
        if len(gpus) < count:
            raise InputError(
                f"TensorFlow sees {len(gpus)} GPUs, and needs {count}. Install tensorflow[and-cuda], and "
                "check the NVIDIA driver"
            )
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
        tf.config.experimental.enable_tensor_float_32_execution(self.settings.tf32)
        return [f"/device:GPU:{index}" for index in range(count)]

    def header_lines(self) -> list[str]:
        """Return the log's lines on the software, and on where each replica here computes."""
        versions = {"tensorflow": tf.__version__, "keras": keras.__version__, **self.software}
        versions["transport"] = self.transport
        visible, places = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","), {}
        for index, device in enumerate(self.devices):
            kind, host = device_kind(device), self.host_of(index) or own_name()
            name = visible[index] if kind == "gpu" and visible[index:] and visible[index] else device
            places[self.worker + index] = kind, f"{host}, {name}"
        return header_lines(versions, places)

    @property
    def replicas(self) -> range:
        return range(self.rank, self.rank + len(self.devices))

    @property
    def worker(self) -> int:
        """Return the rank by which faults know this process."""
        return self.rank

    @property
    def variable_devices(self) -> list[str]:
        """Return the devices on which the copies of a variable belong."""
        return self.devices

    def host_of(self, replica: int) -> str:
        """Return the host on which a replica computes, or nothing for this host."""
        return ""

    def scope(self) -> AbstractContextManager[object]:
        """Return the context in which to make the model and the optimizer."""
        return nullcontext()

    def input_scope(self, replica: int) -> AbstractContextManager[object]:
        """Return the context in which to make a replica's input pipeline."""
        return nullcontext()

    def run(self, function: ReplicaFunction, inputs: Any, labels: Any) -> list[tf.Tensor]:
        """Call `function` for each replica here. With several, inputs and labels are tuples."""
        return [function(self.worker, inputs, labels)]

    def computing_devices(self) -> list[str]:
        """Return the device on which an operation of each replica here really runs."""
        nothing = (0,) * len(self.devices)
        return [tensor.device for tensor in self.run(lambda *_: tf.add(1.0, 1.0), nothing, nothing)]

    def reduce(self, tensors: list[tf.Tensor], operation: str = "mean") -> list[tf.Tensor]:
        """Return the `mean` or `sum` over all replicas that step together. Call it inside `run`."""
        return tensors

    def copies(self, variable: tf.Variable) -> list[tf.Variable]:
        """Return the variable that each replica here computes with."""
        return [variable]

    def broadcast(self, variables: list[tf.Variable]) -> None:
        """Give every replica the values of the first."""

    def gather(self, *values: float) -> NDArray[np.float64]:
        """Return a row of values from each process, once all have called this."""
        return np.array([values], dtype=np.float64)

    def timeline(self, file: Path) -> AbstractContextManager[object]:
        """Return a context that records the communication for `profile: trace`, if it can."""
        return nullcontext()


def device_kind(device: str) -> str:
    """Return where an operation for this device really runs. TensorFlow may silently use the CPU."""
    with tf.device(device):
        return str(tf.DeviceSpec.from_string(tf.add(1.0, 1.0).device).device_type).lower()
