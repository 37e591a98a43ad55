"""Times the steps between two moments at which the device is idle.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Callable  # noqa: UP035


@dataclass(frozen=True)
class Interval:
    steps: int = 0
    seconds: float = 0.0
    # The CPU time of the loop's own thread and of all threads, each with that thread's wait for a core.
    thread_seconds: float = 0.0
    process_seconds: float = 0.0

    def __add__(self, other: Interval) -> Interval:
        return Interval(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other))))  # noqa: B905


class Timer:
    """Starts when it is made, which the caller does with the device idle."""

    def __init__(self) -> None:
        self.durations: list[float] = []
        self.left_out = 0.0
        self._busy = _busy_seconds()
        self._started = self.last_step_at = time.perf_counter()

    def end_step(self, steps: int = 1) -> None:
        now = time.perf_counter()
        self.durations += [(now - self.last_step_at) / steps] * steps
        self.last_step_at = now

    def leave_out(self, seconds: float = math.inf) -> float:
        """Take up to that much of the time since the last step off the clock, and return how much it was."""
        seconds = min(seconds, time.perf_counter() - self.last_step_at)
        self.left_out += seconds
        self.last_step_at += seconds
        return seconds

    def stop(self, sync: Callable[[], object]) -> Interval:
        """Wait for the device, and return what was measured."""
        sync()
        elapsed = time.perf_counter() - self._started
        share = 1 - self.left_out / elapsed if elapsed else 0.0
        thread, process = (share * (now - then) for now, then in zip(_busy_seconds(), self._busy))  # noqa: B905
        return Interval(len(self.durations), elapsed - self.left_out, thread, process)


def _busy_seconds() -> tuple[float, float]:
    behind_others = 0.0
    with suppress(OSError):
        behind_others = int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    return time.thread_time() + behind_others, time.process_time() + behind_others
