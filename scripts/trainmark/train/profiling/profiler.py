"""What the clock calls around blocks of profiled steps. launch/profiled_steps.py orders the blocks.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from trainmark.schema.profile import Obstacle, StepProfile
from trainmark.train.profiling import timeline
from trainmark.train.profiling.recording import Recording, has_own_profiler


class StepProfiler:
    """Profiles all blocks in one recording. No method raises, since the timed part has been measured by now.

    A step may end inside a range of the profiler, as in an optimizer's hook. A range that is opened in one
    recording and closed in the next would write to freed memory.
    """

    def __init__(self, sync: Callable[[], object]) -> None:
        self._sync, self._recording = sync, Recording(on_rival=self._make_way)
        self._result: StepProfile | None = None
        self._steps = self._steps_done = 0
        self._is_last = False
        with self._giving_up_on_errors():
            if "torch" not in sys.modules:
                self._result = StepProfile(obstacle=Obstacle.NO_PYTORCH)
            elif has_own_profiler():
                self._make_way()
            else:
                self._recording.start()

    def begin_block(self, steps: int, is_last: bool) -> None:
        """Expect some steps. The first is left out: it finds the caches cold, and the ranks apart."""
        self._steps, self._steps_done, self._is_last = steps, 0, is_last

    def end_step(self) -> None:
        self._steps_done += 1
        if self._steps_done == 1:
            self._mark(timeline.BLOCK_BEGINS, waits=True)
        elif self._steps_done < self._steps:
            self._mark(timeline.STEP_ENDS)
        elif self._steps_done == self._steps:
            self._mark(timeline.BLOCK_ENDS, waits=True)

    def leave_out(self, seconds: float) -> None:
        """Note that the last `seconds` went to the loader or lay between epochs, which the clock measures."""
        self._mark(f"{timeline.LEFT_OUT}{round(seconds * 1e9)}")

    def add_input(self, seconds: float) -> None:
        """Note that the last `seconds` went to the loader, in a loop whose clock does not measure that."""
        self._mark(f"{timeline.INPUT}{round(seconds * 1e9)}")

    def drop_step(self) -> None:
        """Leave out the present step, which holds time between epochs at a place that is not known."""
        self._mark(timeline.STEP_DROPPED)

    def end_block(self) -> dict[str, Any] | None:
        """Return the profile as JSON data once no more blocks are needed. Reading it takes a while."""
        if self._is_last and not self._result:
            with self._giving_up_on_errors(), _without_garbage_collection():
                self._result = timeline.step_profile(self._recording.read())
        return asdict(self._result) if self._result else None

    def _mark(self, name: str, waits: bool = False) -> None:
        if not self._result:
            with self._giving_up_on_errors():
                if waits:
                    self._sync()
                self._recording.mark(name)

    def _make_way(self) -> None:
        """Give up for the program's own profiler, since a process can run only one."""
        self._give_up(StepProfile(obstacle=Obstacle.OWN_PROFILER))

    def _give_up(self, result: StepProfile) -> None:
        self._result = result
        with suppress(Exception):
            self._recording.stop()

    @contextmanager
    def _giving_up_on_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (it is stored, and reported)
            self._give_up(StepProfile(obstacle=Obstacle.PROFILER_FAILED, error=repr(error)))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would double the time of reading a profile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
