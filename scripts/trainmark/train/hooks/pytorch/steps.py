"""Tells the clock of each step that has ended."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from typing import TYPE_CHECKING, Iterator  # noqa: UP035

import torch
from torch.utils.data import get_worker_info

from trainmark.train.hooks import driver
from trainmark.train.hooks.pytorch.counting import Work, WorkCounter
from trainmark.train.hooks.pytorch.evaluation import EvaluationFinder
from trainmark.train.hooks.pytorch.events import Event, LoaderStart, Loading
from trainmark.train.hooks.pytorch.routine import Routine, RoutineFinder
from trainmark.train.pacing import timed
from trainmark.train.pacing.clock import Clock

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.loaders import Feed

_HOOK = "pytorch"


class StepReporter:
    """Turns the events of a step into calls of the clock, which it makes at the first update."""

    def __init__(self) -> None:
        self.clock: Clock | None = None
        self.evaluations, self._counter = EvaluationFinder(), WorkCounter()
        self._routines = RoutineFinder()
        self._process, self._is_over = 0, False
        self._step_start = time.perf_counter()
        self._feed: Feed | None = None

    def is_wanted(self) -> bool:
        """Tell whether it is for us to time this process."""
        is_fork_of_a_rank = self._process and self._process != os.getpid()
        if self._is_over or is_fork_of_a_rank or timed.is_in_use():
            return False
        if not self.clock and (driver.is_taken_from(_HOOK) or get_worker_info()):
            return False
        # A wait for the device would spoil the capture of a CUDA graph, whose replays we would not see.
        return not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())

    def wait_for_device(self) -> float:
        """Let queued steps finish, so that their time does not pass for a pause, and return the seconds."""
        started = time.perf_counter()
        if self.clock and self.is_wanted():
            self.clock.sync()
        return time.perf_counter() - started

    def add_input(self, seconds: float) -> None:
        if self.clock:
            self.clock.add_input(seconds)

    def end_step(self, events: list[Event], is_complete: bool, has_changed: bool) -> Routine | None:
        """Report a step, and return it as a routine if the next is likely to repeat it."""
        training, between = self.evaluations.split(events, self._step_start)
        work = self._counter.count(training)
        is_first = not self.clock
        clock = self.clock or self._connect()
        if is_first and not clock.start():
            self._is_over = True
            return None
        if has_changed:
            clock.restart()
        epoch_steps = 0
        for event in training:
            if isinstance(event, Loading) and not event.is_reported and not is_first:
                clock.add_input(event.end - event.start)
            if isinstance(event, LoaderStart):
                epoch_steps = self._begin_epoch(event.feed, work.batches)
                clock.find_iterator = event.feed.iterator
        if between is not None:
            clock.add_between(0.0 if is_first else between, epoch_steps)
        self.report(work if is_complete else Work(None, None, "", 0))
        is_regular = is_complete and between is None and not has_changed
        return self._routines.find(events, work) if is_regular else None

    def report(self, work: Work) -> None:
        """End the clock's step, and the program if the run is over."""
        if clock := self.clock:
            if self._feed and self._feed.is_used_up:
                clock.sync()  # what follows may wait for the device, and is no longer the step
            if not clock.end_step(work.samples, work.tokens, work.shapes):
                clock.end_program()
        self._step_start = time.perf_counter()

    @contextmanager
    def waiting_for_other_ranks(self) -> Iterator[None]:
        """Stop this rank's clock, or ranks that have more batches would wait for it there."""
        clock = self.clock if self.is_wanted() else None
        if clock:
            clock.end_epoch()
        yield
        if clock:
            clock.begin_epoch()
            self._step_start = time.perf_counter()

    def refuse_without_optimizer(self, passes: int) -> None:
        self._connect().refuse("no_optimizer", passes=passes)

    def _connect(self) -> Clock:
        driver.claim(_HOOK)
        self.clock, self._process = Clock(), os.getpid()
        return self.clock

    def _begin_epoch(self, feed: Feed, batches_in_a_step: int) -> int:
        """Return the steps of the epoch, or 0 if they are not certain."""
        runs_to_the_end = not self._feed or self._feed.is_used_up
        self._feed = feed
        is_whole = runs_to_the_end and batches_in_a_step and feed.length % batches_in_a_step == 0
        return feed.length // batches_in_a_step if is_whole else 0
