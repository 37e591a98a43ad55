"""Times an operation on all ranks at once, and makes one figure of the samples."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trainmark.schema import probes
from trainmark.train.probes.rank import Rank, say

Operation = Callable[[], object]
# Seconds or rates, with a row for each sample and a column for each rank.
Samples = NDArray[np.float64]

FEWEST_SAMPLES = 4
_SAMPLES = 8
_WARM_UP_SHARE = 0.25


def time_calls(rank: Rank, operation: Operation, calls: int = 1) -> NDArray[np.float64]:
    """Return the seconds that each rank took for one call. They start together, with idle devices."""
    rank.synchronize()
    rank.gather(0)
    started = time.perf_counter()
    for _ in range(calls):
        operation()
    rank.synchronize()
    return rank.gather((time.perf_counter() - started) / calls)


def sample(rank: Rank, *operations: Operation, is_warm: bool = False) -> list[Samples]:
    """Warm up, and return the seconds of one call of each operation.

    The operations take turns, so that a disturbance does not meet all samples of one. Every decision rests on
    gathered times, and so is the same on all ranks.
    """
    # A first call loads kernels and makes connections, so it is no part of the warm-up.
    for operation in () if is_warm else operations:
        time_calls(rank, operation)
    calls = [_warm_up(rank, operation) for operation in operations]
    rows: list[list[NDArray[np.float64]]] = [[] for _ in operations]
    spent = 0.0
    while len(rows[0]) < FEWEST_SAMPLES or spent < rank.settings.seconds * len(operations):
        for own, operation, count in zip(rows, operations, calls, strict=True):
            own.append(time_calls(rank, operation, count))
            spent += count * own[-1].max()
    return [np.array(own) for own in rows]


def _warm_up(rank: Rank, operation: Operation) -> int:
    """Bring caches and clocks to their steady state, and return the calls that fill one sample."""
    seconds, calls, spent, fastest = rank.settings.seconds, 1, 0.0, math.inf
    while spent < _WARM_UP_SHARE * seconds:
        each = time_calls(rank, operation, calls).max()
        spent, fastest, calls = spent + calls * each, min(fastest, each), 2 * calls
    return math.ceil(seconds / _SAMPLES / fastest)


def typical_rate(rates: ArrayLike) -> float:
    """Return the upper quartile. Other programs only ever slow a sample down, and a fault slows them all."""
    return float(np.quantile(np.asarray(rates), 0.75))


def report_worst(rank: Rank, metric: str, rates: Sequence[ArrayLike], places: Sequence[str]) -> None:
    """Report the lowest of several series of rates, such as those of a node's GPUs, and whose it is."""
    figures = [typical_rate(each) for each in rates]
    worst = figures.index(min(figures))
    for own, place in zip(rates, places, strict=True) if rank.number == 0 else ():
        shown = " ".join(f"{rate:.4g}" for rate in np.asarray(own))
        say(probes.SAMPLES(what=f"{metric} {place}".strip(), rates=shown))
    rank.report(metric, figures[worst], places[worst] or None)


def report_worst_device(rank: Rank, metric: str, rates: Samples) -> None:
    is_named = rank.settings.on_gpu or rank.size > 1
    places = [f"on {rank.device_name(index)}" if is_named else "" for index in range(rank.size)]
    report_worst(rank, metric, list(rates.T), places)
