"""`trainmark.timed`: tells the clock of the steps of a loop over batches.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from functools import lru_cache
from typing import Callable, Iterable, Iterator, Sized, TypeVar  # noqa: UP035

from trainmark.train.hooks import watch
from trainmark.train.pacing.channel import COORDINATOR
from trainmark.train.pacing.clock import Clock
from trainmark.train.pacing.user_frameworks import wait_for_devices

Batch = TypeVar("Batch")

# A program that asks for batches so often, or for so long, after the end waits for steps that never come.
_MOST_CALLS_AFTER_THE_END = 10_000
_MOST_SECONDS_AFTER_THE_END = 10
# Beyond the wait for its batch, a step under the first does nothing, and under the second perhaps little.
EMPTY_STEP_SECONDS, SUSPECT_STEP_SECONDS = 2e-6, 0.002

# Where in the program it was called, and when since the end of the timed part.
_places: set[str] = set()
_calls_after_the_end: list[float] = []


def timed(
    batches: Iterable[Batch],
    samples: float | Callable[[Batch], float],
    sync: Callable[[], object] = wait_for_devices,
) -> Iterator[Batch]:
    """Yield the batches. Under trainmark, also time the loop around them, and end it.

    `samples` is what this rank trains on in one step: a number, or a function of the batch. `sync` waits for
    the device. A loop over epochs may call this again, and the measurement goes on.
    """
    if not os.environ.get(COORDINATOR):
        return _untimed(batches)
    caller = sys._getframe(1)
    _places.add(f"{caller.f_code.co_filename}:{caller.f_lineno}")
    if len(_places) > 1:
        raise RuntimeError(
            f"trainmark.timed is called at {' and '.join(sorted(_places))}. Time the training loop alone"
        )
    return _timed(batches, samples if callable(samples) else lambda _: samples, sync)


def is_in_use() -> bool:
    """Tell whether the program has called `timed`, and so needs no hooks."""
    return bool(_places)


def _untimed(batches: Iterable[Batch]) -> Iterator[Batch]:
    yield from batches


def _timed(
    batches: Iterable[Batch], count: Callable[[Batch], float], sync: Callable[[], object]
) -> Iterator[Batch]:
    clock = _clock(os.getpid())
    clock.sync = sync
    clock.begin_epoch(_length(batches))
    if clock.is_over:
        _end_like_an_unedited_script(clock)
        _end_an_endless_loop(clock)
        return
    is_within_step = False
    try:
        asked = time.perf_counter()
        iterator = iter(batches)
        clock.find_iterator = lambda: iterator
        for batch in iterator:
            size, is_within_step = float(count(batch)), True
            clock.add_input(time.perf_counter() - asked)
            yielded = time.perf_counter()
            yield batch
            if time.perf_counter() - yielded < EMPTY_STEP_SECONDS:
                clock.note_empty_step()
            is_within_step = False
            if not clock.end_step(size):
                _end_like_an_unedited_script(clock)
                return
            asked = time.perf_counter()
        clock.add_input(time.perf_counter() - asked)
    finally:
        # After a `break`, the last step is left out: it may not have run.
        clock.end_epoch(at_last_step=is_within_step)
        clock.find_iterator = lambda: None  # a loader ends its workers when its iterator is freed


def _length(batches: Iterable[Batch]) -> int:
    with suppress(TypeError, NotImplementedError, OverflowError):  # as a DataLoader over a stream raises
        return len(batches) if isinstance(batches, Sized) else 0
    return 0


def _end_like_an_unedited_script(clock: Clock) -> None:
    """Under `timed: true`, run none of the code after the loop.

    Steps so short that they may be no training are the exception: only what follows them can tell.
    """
    if os.environ.get(watch.VARIABLE) and clock.seconds_beyond_input > SUSPECT_STEP_SECONDS:
        clock.end_program()


def _end_an_endless_loop(clock: Clock) -> None:
    """End a program such as `while step < last: for batch in timed(...)`, which gets no more batches."""
    calls = _calls_after_the_end
    calls.append(time.monotonic())
    if len(calls) > _MOST_CALLS_AFTER_THE_END or calls[-1] - calls[0] > _MOST_SECONDS_AFTER_THE_END:
        print("trainmark: the timed part is over, and the program still asks for batches, so it is ended")
        clock.end_program()


@lru_cache
def _clock(_process: int) -> Clock:
    return Clock()
