"""Training that goes on when a worker dies or joins, from the last commit of weights and progress."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import horovod.tensorflow as hvd

from trainmark.schema import log_lines
from trainmark.train.backends.tensorflow.strategies import horovod, horovod_elastic
from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer
from trainmark.train.pacing.tally import Progress

_DISCOVERY_POLL_SECONDS = 0.02


class ElasticTrainer(TensorFlowTrainer):
    strategy: horovod_elastic.Strategy

    def run_phases(self, warm_up: Callable[[], None], train: Callable[[Progress], None]) -> Progress:
        self._state = _State(self)
        self._committed_at: float | None = None
        self.stopwatch.most_steps_at_once = self.settings.strategy_args.commit_every
        finished = []

        def attempt(state: _State) -> None:
            if self.strategy.is_newcomer or self._committed_at:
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
        joins = [fault for fault in self.settings.faults if fault.join]
        due = [fault for fault in joins[progress.joins :] if fault.step <= progress.total.steps]
        progress.joins += len(due)
        self._committed_at = started
        self.faults.steps = progress.total.steps
        self._state.save()
        if due and self.rank == 0:
            for number in range(sum(fault.join for fault in joins[: progress.joins])):
                (Path(os.environ["TRAINMARK_NEW_HOSTS"]) / str(self.settings.workers + number)).touch()
        self._state.check_host_updates()
        while due:  # or a short run could end before the driver has looked
            time.sleep(_DISCOVERY_POLL_SECONDS)
            self._state.check_host_updates()
        self.stopwatch.carried_seconds = time.perf_counter() - started

    def _resume(self) -> None:
        """Go on with the new set of workers. Their first step, in which a newcomer traces, is recovery."""
        strategy, progress, before = self.strategy, self._state.progress, self.strategy.size
        committed_at = self._committed_at or float("inf")
        stalled_at = max(committed_at, self.stopwatch.last_step_at)
        lost = max(0, self.faults.steps - progress.total.steps)
        strategy.is_newcomer, strategy.rank, strategy.size = False, hvd.rank(), hvd.size()
        self.faults.steps, self.stopwatch.carried_seconds = progress.total.steps, 0
        self.engine.feed = self.make_feed(self.seed + progress.total.steps) or self.feed
        self.rewind()
        self.stopwatch.after_step = self.faults.count_step
        step = self.stopwatch.time_steps(1)
        now = time.perf_counter()
        recovery, idle, lost_steps = strategy.gather(now - stalled_at, now - committed_at, lost).max(axis=0)
        progress.add(replace(step, seconds=idle))
        times = {"end": progress.total.seconds, "seconds": recovery}
        self.log_once(log_lines.RECOVERED(before=before, after=strategy.size, lost=lost_steps, **times))


class _State(hvd.elastic.TensorFlowState):
    progress: Progress

    def __init__(self, trainer: TensorFlowTrainer) -> None:
        self._trainer = trainer
        # Horovod would broadcast the variables here, which a newcomer must not.
        self.variables, self.session = [variable.value for variable in trainer.learner.state], None
        self._eval_fn, self._assign_fn = self._to_numpy, self._assign_var
        self._save_model()
        super(hvd.elastic.TensorFlowState, self).__init__(hvd.broadcast_object, hvd.rank, progress=Progress())

    def save(self) -> None:
        self._trainer.engine.release()
        self._save_model()
        self._saved_state = {"progress": replace(self.progress)}

    def restore(self) -> None:
        self._trainer.engine.take_totals()
        self._trainer.engine.release()
        super().restore()

    def sync(self) -> None:
        horovod.Strategy.broadcast(self._trainer.strategy, self.variables)  # type: ignore[arg-type]
        super().sync()
        self.progress = replace(self.progress)
