"""`trainmark.timed`: the clock around a user's own loop. The runner decides how many steps it takes.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from itertools import islice
from time import perf_counter
from typing import Callable, Iterable, Iterator, TypeVar  # noqa: UP035

from trainmark.train.pacing.channel import COORDINATOR, Channel
from trainmark.train.pacing.energy import joules_since, read_joules
from trainmark.train.pacing.user_frameworks import wait_for_devices, world_size

Batch = TypeVar("Batch")

# Where in the program it was called.
_places: set[str] = set()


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
        return _lazily(batches)
    caller = sys._getframe(1)
    _places.add(f"{caller.f_code.co_filename}:{caller.f_lineno}")
    if len(_places) > 1:
        raise RuntimeError(
            f"trainmark.timed is called at {' and '.join(sorted(_places))}. Time the training loop alone"
        )
    return _timed(batches, samples if callable(samples) else lambda _: samples, sync)


def _timed(
    batches: Iterable[Batch], count: Callable[[Batch], float], sync: Callable[[], object]
) -> Iterator[Batch]:
    channel, remaining = _channel(os.getpid()), _lazily(batches)
    has_begun = False  # the start of an epoch is real work, and so is timed also after a switch
    while order := channel.ask(is_new_epoch=not has_begun):
        steps, samples, waited, durations = order["steps"], 0.0, 0.0, []
        is_cut_short, started, before, joules = True, 0.0, 0.0, {}
        try:
            untimed = order["untimed"] if has_begun else 0
            has_begun = True
            for batch in islice(remaining, untimed):
                yield batch
                untimed -= 1
            sync()
            joules = {} if order["untimed"] else read_joules()  # a turn is too short for the counters
            started = before = perf_counter()
            for batch in islice(remaining, steps):
                fetched, size = perf_counter(), float(count(batch))
                yield batch
                after = perf_counter()
                durations.append(after - before)
                samples, waited, before = samples + size, waited + fetched - before, after
            is_cut_short, before = bool(untimed) or len(durations) < steps, perf_counter()
        finally:
            # After a `break`, the last step is left out: it may not have run.
            queued = perf_counter()
            sync()
            seconds = before - started + perf_counter() - queued
            report = {"samples": samples, "seconds": seconds, "input_seconds": waited, "durations": durations}
            channel.tell(**report, joules=joules_since(joules), is_epoch_over=is_cut_short)
        if is_cut_short:
            return


def _lazily(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Put off `iter`, in which a DataLoader starts its workers, until the clock runs."""
    yield from batches


@lru_cache
def _channel(_process: int) -> Channel:
    return Channel(world_size())
