"""The clock in a user's process. `timed` and the hooks tell it of steps, and the runner steers it.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import atexit
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NoReturn  # noqa: UP035

from trainmark.train.hooks import loaded
from trainmark.train.pacing.channel import END_MARKER, Channel
from trainmark.train.pacing.energy import joules_since, read_joules
from trainmark.train.pacing.interval import Timer
from trainmark.train.pacing.prefetching import prefetching_of
from trainmark.train.pacing.report import Report
from trainmark.train.pacing.user_frameworks import wait_for_devices, world_size

if TYPE_CHECKING:
    from trainmark.train.profiling.profiler import StepProfiler

_SECONDS_TO_BE_KILLED = 10


class Clock:
    """Times the intervals of steps that the runner orders, and reports each to it."""

    def __init__(self, sync: Callable[[], object] = wait_for_devices) -> None:
        self.sync, self.is_over = sync, False
        # Returns the iterator that feeds the steps, where one is known.
        self.find_iterator: Callable[[], object] = lambda: None
        self._channel, self._process = Channel(world_size()), os.getpid()
        # None between two intervals.
        self._timer: Timer | None = None
        self._stopped_at = time.perf_counter()
        self._order: dict[str, Any] = {}
        self._report = Report()
        self._joules: dict[str, float] = {}
        # The time between epochs that comes before the present step, if any does.
        self._pause: float | None = None
        self._epoch_steps, self._input_of_step = 0, 0.0
        # All steps so far, and their seconds beyond the wait for input.
        self._steps, self._worked = 0, 0.0
        # 1 if the last epoch was left by `break` after a step's work, which then belongs to that epoch.
        self._uncounted_steps = 0
        # Once the timed part is over, the runner may order blocks of profiled steps.
        self._profiler: StepProfiler | None = None
        self._profiled_steps_left = 0
        atexit.register(self._at_exit)

    @property
    def seconds_beyond_input(self) -> float:
        """The mean time of a step so far, without the wait for its batch."""
        return self._worked / max(1, self._steps)

    def start(self) -> bool:
        """Start to time, and tell whether there is anything left to time."""
        self._start_interval()
        return not self.is_over

    def end_step(
        self, samples: float | None, tokens: float | None = None, shapes: str = "", updates: int = 1
    ) -> bool:
        """Count a step of this rank, and tell whether to go on. None stands for a count that is uncertain.

        A framework that makes several `updates` in one call gives the counts of them all.
        """
        if timer := self._timer:
            report = self._report
            if self._pause is not None:
                report.pauses.append((len(timer.durations), self._pause, self._uncounted_steps))
                self._pause, self._uncounted_steps = None, 0
            timer.end_step(updates)
            self._steps += updates
            self._worked += updates * timer.durations[-1] - self._input_of_step
            self._input_of_step = 0.0
            report.samples += math.nan if samples is None else samples
            report.tokens += math.nan if tokens is None else tokens
            report.shapes[shapes] = report.shapes.get(shapes, 0) + updates
            self._count_profiled_steps(updates)
            if len(timer.durations) < self._order["steps"]:
                return True
            self._stop_interval()
        return self.start()

    def add_input(self, seconds: float) -> None:
        """Note that this much of the present step went to waiting for the loader."""
        self._report.input_seconds = (self._report.input_seconds or 0) + seconds
        self._input_of_step += seconds
        self._leave_out_of_profile(seconds)

    def note_empty_step(self) -> None:
        """Note that the program did nothing with the present step's batch."""
        self._report.empty_steps += 1

    def add_between(self, seconds: float, steps: int = 0) -> None:
        """Note that the present step began an epoch, of that many steps, after that much of its time."""
        if self._timer:
            seconds = self._timer.leave_out(seconds)
            self._report.paused_seconds += seconds
            self._add_pause(seconds, steps)
            if self._profiler:  # which cannot tell where in the step that time lay
                self._profiler.drop_step()

    def end_epoch(self, at_last_step: bool = False) -> None:
        """Stop the clock until the next epoch. With `at_last_step`, drop the time since the last step.

        Other ranks may have more batches, and then need not wait for this one.
        """
        if self._timer and at_last_step:
            worked = self._timer.leave_out() - self._input_of_step
            self._uncounted_steps = int(worked > self.seconds_beyond_input / 2)
            if self._report.input_seconds:
                self._report.input_seconds -= self._input_of_step
        self._stop_interval(is_epoch_over=True)

    def begin_epoch(self, steps: int = 0) -> None:
        """Count the time since the last epoch's end, or else since the last step, as time between epochs."""
        if self._timer:
            self.add_between(math.inf, steps)
        else:
            ended_at = self._stopped_at
            self._add_pause(time.perf_counter() - ended_at, steps)
            self._start_interval(is_new_epoch=True)
            self._leave_out_of_profile(time.perf_counter() - ended_at)

    def restart(self) -> None:
        """Drop what has been timed, because a step is something else from now on."""
        self._report.restarts = True

    def refuse(self, code: str, **fields: object) -> NoReturn:
        """End the run without numbers. `code` names a member of `LoopProblem`."""
        self._channel.tell(refusal={"code": code, "fields": fields})
        self.end_program()

    def end_program(self) -> NoReturn:
        """Have the runner kill all the command's processes, so that none of its later code runs."""
        loaded.note_shared_libraries()  # as the hook does at an exit
        self._channel.tell(ends_program=True)
        with suppress(OSError, KeyError):  # a container has other files
            Path(os.environ[END_MARKER]).touch()
        self._channel.wait_until_closed()
        time.sleep(_SECONDS_TO_BE_KILLED)
        os._exit(1)  # no runner has reached this process, and a shell must not go on to its next command

    def _add_pause(self, seconds: float, epoch_steps: int) -> None:
        self._pause, self._epoch_steps = (self._pause or 0) + seconds, epoch_steps or self._epoch_steps

    def _start_interval(self, is_new_epoch: bool = False) -> None:
        if self._timer or self.is_over:
            return
        self.sync()
        self._order = self._channel.ask(is_new_epoch=is_new_epoch)
        self.is_over, self._stopped_at = not self._order, time.perf_counter()
        if "profile" in self._order and self._profiled_steps_left <= 0:
            self._begin_profiled_block()
        if self._order:
            self._joules = read_joules() if self._order.get("energy") else {}
            self._report, self._input_of_step, self._timer = Report(), 0.0, Timer()

    def _stop_interval(self, is_epoch_over: bool = False) -> None:
        timer, self._timer, report = self._timer, None, self._report
        if timer:
            report.interval, report.durations = timer.stop(self.sync), timer.durations
            report.joules, report.epoch_steps = joules_since(self._joules), self._epoch_steps
            report.prefetching = prefetching_of(self.find_iterator())
            self._channel.tell(report=report.to_json(), is_epoch_over=is_epoch_over)
            self._stopped_at = time.perf_counter()

    def _begin_profiled_block(self) -> None:
        from trainmark.train.profiling.profiler import StepProfiler  # few runs need it

        self._profiler, self._profiled_steps_left = (
            self._profiler or StepProfiler(self.sync),
            self._order["steps"],
        )
        self._profiler.begin_block(self._order["steps"], is_last=self._order["profile"] == "last")

    def _count_profiled_steps(self, steps: int) -> None:
        if self._profiler and self._profiled_steps_left > 0:
            for _ in range(steps):
                self._profiler.end_step()
            self._profiled_steps_left -= steps
            if self._profiled_steps_left <= 0:
                self._report.profile = self._profiler.end_block()

    def _leave_out_of_profile(self, seconds: float) -> None:
        if self._profiler:
            self._profiler.leave_out(seconds)

    def _at_exit(self) -> None:
        if os.getpid() == self._process:  # and not in a fork
            self.end_epoch(at_last_step=True)
            self._channel.tell(seconds_afterwards=time.perf_counter() - self._stopped_at)
