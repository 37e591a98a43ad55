"""The faults that a config plants, to see how training and the diagnosis take them."""

import os
import signal
import time
from typing import Any

import numpy as np
import tensorflow as tf

from trainmark.schema.catalog import Settings


class Faults:
    def __init__(self, settings: Settings, worker: int) -> None:
        faults = settings.get("faults", [])
        self._slowdowns = [fault for fault in faults if "slow" in fault]
        self._fatal_step = next((fault["step"] for fault in faults if fault.get("kill") == worker), None)
        # Of the timed part.
        self.steps = 0

    def count_step(self) -> None:
        self.steps += 1
        if self._fatal_step is not None and self.steps >= self._fatal_step:
            print(f"Fault: this worker is killed after step {self.steps}", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def delayed(self, replica: int, inputs: Any) -> Any:
        """Every replica gets the operation, since Horovod matches tensors by their names in the graph."""
        if not self._slowdowns:
            return inputs

        def sleep() -> np.int32:
            due = [f["ms"] for f in self._slowdowns if f["slow"] == replica and self.steps >= f["step"]]
            time.sleep(sum(due) / 1000)
            return np.int32(0)

        with tf.device("CPU:0"):
            slept = tf.numpy_function(sleep, [], tf.int32)
        with tf.control_dependencies([slept]):
            return tf.nest.map_structure(tf.identity, inputs)
