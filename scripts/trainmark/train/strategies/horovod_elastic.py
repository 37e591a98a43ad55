"""Horovod that goes on when a worker dies or joins, from the last commit of weights and progress."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema.catalog import Settings, strategy_args
from trainmark.train.job import Job
from trainmark.train.progress import Progress
from trainmark.train.strategies import horovod

_DISCOVERY_POLL_SECONDS = 0.02


class Strategy(horovod.Strategy):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._number = int(os.environ["TRAINMARK_WORKER"])
        # Until its first synchronisation a newcomer sets up alone, as a worker of the first hour would.
        self._is_alone = self._number >= settings["workers"]
        if self._is_alone:
            self.rank, self.size = 0, settings["workers"]

    @property
    def worker(self) -> int:
        return self._number

    def broadcast(self, variables: list[tf.Variable]) -> None:
        if not self._is_alone:
            super().broadcast(variables)

    def gather(self, *values: float) -> NDArray[np.float64]:
        return np.array([values], dtype=np.float64) if self._is_alone else super().gather(*values)

    def supervise(
        self, job: Job, warm_up: Callable[[], None], train: Callable[[Progress], None], progress: Progress
    ) -> Progress:
        self._job, self._state = job, _State(job, progress)
        self._committed_at: float | None = None
        job.stopwatch.longest_stretch = strategy_args(self.settings)["commit_every"]
        finished = []

        def attempt(state: _State) -> None:
            if self._is_alone or self._committed_at:
                self._resume()
            else:
                warm_up()
            self.commit()
            train(state.progress)
            finished.append(True)

        hvd.elastic.run(attempt)(self._state)
        if not finished:  # Horovod swallows the UnknownErrors that are not its own
            raise RuntimeError("a TensorFlow operation failed inside the elastic loop")
        return self._state.progress

    def commit(self) -> None:
        started, progress = time.perf_counter(), self._state.progress
        joins = [fault for fault in self.settings.get("faults", []) if "join" in fault]
        due = [fault for fault in joins[progress.joins :] if fault["step"] <= progress.total.steps]
        progress.joins += len(due)
        self._committed_at = started
        self._job.faults.steps = progress.total.steps
        self._state.save()
        if due and self.rank == 0:
            for number in range(sum(fault["join"] for fault in joins[: progress.joins])):
                (Path(os.environ["TRAINMARK_NEW_HOSTS"]) / str(self.settings["workers"] + number)).touch()
        self._state.check_host_updates()
        while due:  # or a short run could end before the driver has looked
            time.sleep(_DISCOVERY_POLL_SECONDS)
            self._state.check_host_updates()
        self._job.stopwatch.debt = time.perf_counter() - started

    def _resume(self) -> None:
        """The first step in the new world belongs to the recovery: a newcomer traces in it."""
        job, progress, before = self._job, self._state.progress, self.size
        committed_at = self._committed_at or float("inf")
        stalled_at = max(committed_at, job.stopwatch.last_step_at)
        lost = max(0, job.faults.steps - progress.total.steps)
        self._is_alone, self.rank, self.size = False, hvd.rank(), hvd.size()
        job.faults.steps, job.stopwatch.debt = progress.total.steps, 0
        job.share_data_anew(progress.total.steps)
        job.stopwatch.after_step = job.faults.count_step
        step = job.stopwatch.stretch(1)
        now = time.perf_counter()
        recovery, idle, lost_steps = self.gather(now - stalled_at, now - committed_at, lost).max(axis=0)
        progress.add(replace(step, seconds=idle))
        job.say(
            f"Recovered: from {before} to {self.size} workers at {progress.total.seconds:.6f} s, "
            f"in {recovery:.6f} s, losing {lost_steps:.0f} steps"
        )


class _State(hvd.elastic.TensorFlowState):
    progress: Progress

    def __init__(self, job: Job, progress: Progress) -> None:
        self._job = job
        # Horovod would broadcast the variables here, which a newcomer must not.
        self.variables, self.session = [variable.value for variable in job.learner.state], None
        self._eval_fn, self._assign_fn = self._to_numpy, self._assign_var
        self._save_model()
        super(hvd.elastic.TensorFlowState, self).__init__(hvd.broadcast_object, hvd.rank, progress=progress)

    def save(self) -> None:
        self._job.engine.release()
        self._save_model()
        self._saved_state = {"progress": replace(self.progress)}

    def restore(self) -> None:
        self._job.engine.take_totals()
        self._job.engine.release()
        super().restore()

    def sync(self) -> None:
        horovod.Strategy.broadcast(self._job.strategy, self.variables)  # type: ignore[arg-type]
        super().sync()
        self.progress = replace(self.progress)
