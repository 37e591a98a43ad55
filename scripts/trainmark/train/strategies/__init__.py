"""A strategy is a module with a class `Strategy`, which spreads the one training step over replicas."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.catalog import Settings
from trainmark.train.errors import InputError

if TYPE_CHECKING:
    from trainmark.train.job import Job
    from trainmark.train.modes import BaseEngine
    from trainmark.train.progress import Progress

# From a replica's number, inputs and labels to a tensor.
ReplicaFunction = Callable[[int, Any, Any], tf.Tensor]


class BaseStrategy:
    """One replica in this process, and no other."""

    # For a strategy that drives the steps itself, whatever the mode.
    engine: "type[BaseEngine] | None" = None
    # Whether the update is the same work on every replica, with no word between them.
    updates_alone = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # This process computes the replicas from `rank` on, one on each of its devices.
        self.rank, self.size = 0, 1
        self.devices = self.claim_devices()
        self.software: dict[str, str] = {}

    def claim_devices(self, count: int = 1) -> list[str]:
        """Configures TensorFlow, before its first operation."""
        if self.settings["device"] == "cpu":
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
        tf.config.experimental.enable_tensor_float_32_execution(self.settings["tf32"])
        return [f"/device:GPU:{index}" for index in range(count)]

    @property
    def replicas(self) -> range:
        return range(self.rank, self.rank + len(self.devices))

    @property
    def worker(self) -> int:
        """The rank by which faults know this process."""
        return self.rank

    @property
    def variable_devices(self) -> list[str]:
        """Where the copies of a variable belong."""
        return self.devices

    def host_of(self, replica: int) -> str:
        """Empty for this host."""
        return ""

    def scope(self) -> AbstractContextManager[object]:
        """For making the model and the optimizer."""
        return nullcontext()

    def input_scope(self, replica: int) -> AbstractContextManager[object]:
        """For making a replica's input pipeline."""
        return nullcontext()

    def run(self, function: ReplicaFunction, inputs: Any, labels: Any) -> list[tf.Tensor]:
        """Calls `function` for each replica here. With several, inputs and labels are tuples."""
        return [function(self.worker, inputs, labels)]

    def computing_devices(self) -> list[str]:
        """Where an operation of each replica here really runs."""
        nothing = (0,) * len(self.devices)
        return [tensor.device for tensor in self.run(lambda *_: tf.add(1.0, 1.0), nothing, nothing)]

    def reduce(self, tensors: list[tf.Tensor], operation: str = "mean") -> list[tf.Tensor]:
        """Inside `run`: the `mean` or `sum` over all replicas that step together."""
        return tensors

    def copies(self, variable: tf.Variable) -> list[tf.Variable]:
        """The variable that each replica here computes with."""
        return [variable]

    def broadcast(self, variables: list[tf.Variable]) -> None:
        """Gives every replica the values of the first."""

    def gather(self, *values: float) -> NDArray[np.float64]:
        """A row of values from each process. Returns when all have called it."""
        return np.array([values], dtype=np.float64)

    def timeline(self, file: Path) -> AbstractContextManager[object]:
        """Records the communication, if it can, for `profile: trace`."""
        return nullcontext()

    def supervise(
        self,
        job: "Job",
        warm_up: Callable[[], None],
        train: "Callable[[Progress], None]",
        progress: "Progress",
    ) -> "Progress":
        """Takes the job through its untimed and its timed part."""
        warm_up()
        train(progress)
        return progress

    def commit(self) -> None:
        """Called between stretches of timed steps."""
