"""The faults that a config plants, to see how training and the diagnosis take them."""

import os
import signal
import time

from trainmark.schema.settings import TrainingSettings


class Faults:
    """Slows this worker down, or kills it, at the steps that the config gives."""

    def __init__(self, settings: TrainingSettings, worker: int) -> None:
        self.slowdowns = [fault for fault in settings.faults if fault.slow is not None]
        self._fatal_step = next((fault.step for fault in settings.faults if fault.kill == worker), None)
        # The steps of the timed part so far.
        self.steps = 0

    def count_step(self) -> None:
        self.steps += 1
        if self._fatal_step is not None and self.steps >= self._fatal_step:
            print(f"Fault: this worker is killed after step {self.steps}", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def sleep(self, replica: int) -> None:
        time.sleep(sum(f.ms for f in self.slowdowns if f.slow == replica and self.steps >= f.step) / 1000)
