"""Steers a user's loop on all its ranks: its warm-up, its turns and its end.

The loop goes in blocks of steps, each of which is a window of the warm-up, a turn or two timed seconds.
The ranks report a block as several intervals if epochs end within it.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from trainmark.launch.pairing.timed_part import TimedPart, of_all_ranks
from trainmark.launch.profiled_steps import ProfiledSteps
from trainmark.schema import log_lines
from trainmark.schema.log_lines import OWN_LOOP
from trainmark.schema.settings import SECONDS, Settings
from trainmark.train.pacing.cycles import Cycles
from trainmark.train.pacing.interval import Interval
from trainmark.train.pacing.prefetching import Prefetching, is_running_out
from trainmark.train.pacing.report import Report
from trainmark.train.pacing.turn_length import TurnLength
from trainmark.train.pacing.warm_up import WINDOW_SECONDS, WINDOW_STEPS, WarmUp

# Takes the progress, stops the loop until its next turn, and returns that turn's seconds, or None if alone.
WaitForTurn = Callable[[float], float | None]

_BLOCK_SECONDS = 2.0
_MOST_STEPS_OF_A_BLOCK = 20_000
_LONGEST_WINDOW_SECONDS = 1.0
_LONGEST_PROFILED_CYCLE_SECONDS = 2.0
# After a short warm-up, at most this share of the timed part goes before the first turn.
_UNBROKEN_SHARE = 0.25


class TimedLoop:
    def __init__(
        self,
        settings: Settings,
        launched_at: float,
        wait_for_turn: WaitForTurn | None = None,
        profiled: ProfiledSteps | None = None,
    ) -> None:
        self._settings, self._launched_at = settings, launched_at
        self._wait_for_turn, self._profiled = wait_for_turn, profiled
        self._steps = settings.steps or math.inf
        self._seconds = settings.seconds or (math.inf if settings.steps else SECONDS)
        self._startup_seconds, self._ranks = 0.0, 1
        self._warm_up = WarmUp(given=settings.warmup)
        self._cycles, self._turn_length, self.timed = Cycles(), TurnLength(), TimedPart()
        self._block, self._steps_left, self._step_seconds = Interval(), 0, math.inf
        self._is_timing = self._is_turn = self._has_waited = self._is_over = False
        # The state of its loader now, and at the end of each window.
        self._prefetching = Prefetching()
        self._prefetching_history: list[Prefetching] = []
        self._order: dict[str, Any] = {}

    def add(self, reports: list[Report]) -> None:
        """Count one interval, given each rank's report."""
        settings, cycles = self._settings, self._cycles
        if settings.samples:
            reports = [replace(each, samples=settings.samples * each.interval.steps) for each in reports]
        report, self._ranks = of_all_ranks(reports), len(reports)
        self._steps_left -= report.interval.steps
        if self._is_over:
            if self._profiled and report.durations and self._steps_left <= 0:
                self._profiled.add([each.profile for each in reports])
            return
        if report.durations:
            self._startup_seconds = self._startup_seconds or time.monotonic() - self._launched_at
        cycles.stated_epoch, self._prefetching = report.epoch_steps, report.prefetching
        first = len(cycles.durations)
        cycles.durations.extend(report.durations)
        for index, seconds, uncounted in report.pauses:
            self._add_pause(first + index, seconds, uncounted)
        self._block += report.interval
        if self._is_timing:
            # Under `trainmark time`, a command may use any of the GPUs.
            self.timed.add(report, 0 if settings.shell_folder else settings.gpus_needed)
        if report.restarts:
            self.timed, self._warm_up = TimedPart(), WarmUp(given=settings.warmup)
            self._block, self._steps_left = Interval(), 0

    def next_order(self) -> dict[str, Any]:
        """Return what the ranks do next, or nothing at the end. This may wait for a turn."""
        if self._steps_left <= 0 and not self._is_over:
            self._end_block()
            self._steps_left = self._next_block()
            self._is_over = not self._steps_left
            # A turn is too short for the GPUs' counters of energy.
            self._order = {} if self._is_over else {"energy": not self._is_turn}
        if self._steps_left <= 0:
            self._order = self._after_the_timed_part()
            self._steps_left = self._order.get("steps", 0)
        return self._order and self._order | {"steps": self._steps_left}

    def summary(self) -> list[str]:
        """Return the lines for the log, as far as the loop has come."""
        before = len(self._cycles.durations) - self.timed.steps
        lines = [
            OWN_LOOP[log_lines.STARTUP](seconds=self._startup_seconds),
            OWN_LOOP[log_lines.WARM_UP](steps=max(0, before - 1), outcome=self._warm_up.outcome),
        ]
        if self._turn_length.seconds:
            lines.append(OWN_LOOP[log_lines.LONGER_TURNS](length=self._turn_length))
        if self.timed.steps:
            lines += self.timed.lines(
                before, self._cycles.stated_epoch, max(self._settings.workers, self._ranks)
            )
        return lines

    def _add_pause(self, position: int, seconds: float, uncounted_steps: int) -> None:
        """Note the time between two epochs, of which the second begins with the step at that position."""
        starts = self._cycles.epoch_starts
        if position and self._is_timing:
            self.timed.pauses.append((seconds, position - (starts[-1] if starts else 0) + uncounted_steps))
        if position:
            starts.append(position)
            self._cycles.durations[position] += seconds

    def _end_block(self) -> None:
        block, self._block, timed = self._block, Interval(), self.timed
        # The first step is the start-up, and tells no pace: a hook sees only its end.
        if block.steps in (0, len(self._cycles.durations)):
            return
        self._step_seconds = timed.seconds / timed.steps if timed.steps else block.seconds / block.steps
        if not self._is_timing:
            self._end_window(block)
        if not self._has_waited:
            self._turn_length.add_unbroken(block)
        elif self._is_turn:
            self._turn_length.add_turn(block)
            seconds = min(self._seconds, self._steps * self._step_seconds)
            if self._turn_length.lengthen_if_needed(seconds, is_last=self._share_done() >= 1):
                self._start_again()

    def _end_window(self, window: Interval) -> None:
        """Count a window of the warm-up. Steps that live on a stock of batches have not settled."""
        self._prefetching_history.append(self._prefetching)
        has_stock = self._turn_length.is_using_backlog(window) or is_running_out(self._prefetching_history)
        if not has_stock or self._warm_up.given != "auto":
            self._warm_up.add_window(window.steps, window.seconds)

    def _start_again(self) -> None:
        """Drop the timed steps. A run without stops first uses up what its loader gained in the last stop."""
        self.timed = TimedPart()
        if self._turn_length.is_whole_run:
            self._warm_up, self._prefetching_history = WarmUp(), []

    def _next_block(self) -> int:
        self._is_timing, self._is_turn = bool(self._cycles.durations) and self._warm_up.is_over, False
        if not self._is_timing:
            return self._next_window() if self._cycles.durations else 1
        progress, missing = min(1.0, self._share_done()), self._steps - self.timed.steps
        seconds = self._seconds - self.timed.seconds
        if progress == 1 and not self._settings.steps:
            missing, seconds = self._cycles.missing_steps(self.timed.steps), math.inf
            progress = self.timed.steps / (self.timed.steps + missing)
        if missing <= 0:
            return 0
        return int(min(missing, self._steps_in(min(seconds, self._seconds_to_next_stop(progress)))))

    def _after_the_timed_part(self) -> dict[str, Any]:
        """Return the next block of profiled steps, if any. The rest of the program waits for the partners."""
        order, progress = {}, 1.0
        if self._profiled:
            cycle = self._cycles.length(self.timed.steps, self.timed.seconds)
            is_short = cycle * self._step_seconds <= _LONGEST_PROFILED_CYCLE_SECONDS
            order = self._profiled.next_order(self._step_seconds or WINDOW_SECONDS, cycle if is_short else 1)
            progress = (1 + self._profiled.progress) / 2 if order else 1.0
        if self._wait_for_turn:
            self._wait_for_turn(progress)
        return order

    def _next_window(self) -> int:
        """Return the steps of a window of the warm-up, which ends with a cycle if those are short."""
        steps = max(WINDOW_STEPS, self._steps_in(WINDOW_SECONDS))
        steps += -steps % max(1, self._prefetching.workers)  # workers deliver in bursts
        cycle = self._cycles.length(steps, WINDOW_SECONDS)
        if cycle * self._step_seconds <= _LONGEST_WINDOW_SECONDS:
            steps += -(len(self._cycles.durations) + steps) % cycle
        return int(min(steps, self._warm_up.steps_left))

    def _seconds_to_next_stop(self, progress: float) -> float:
        """Wait for the next turn if one is due, and return how long the next block should last."""
        if not self._wait_for_turn or self._turn_length.is_whole_run:
            return _BLOCK_SECONDS
        if not self._has_waited and progress < _UNBROKEN_SHARE and self._turn_length.missing_seconds:
            whole = min(self._seconds, self._steps * self._step_seconds)
            return min(self._turn_length.missing_seconds, _UNBROKEN_SHARE * whole)
        parts = 2 if self._profiled else 1
        turn, self._has_waited = self._wait_for_turn(progress / parts), True
        self._is_turn = turn is not None
        return max(turn, self._turn_length.seconds) if turn else _BLOCK_SECONDS

    def _share_done(self) -> float:
        return max(self.timed.steps / self._steps, self.timed.seconds / self._seconds)

    def _steps_in(self, seconds: float) -> int:
        steps = seconds / self._step_seconds if self._step_seconds else math.inf
        return max(1, math.ceil(min(_MOST_STEPS_OF_A_BLOCK, steps)))
