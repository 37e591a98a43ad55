"""`python uneven_loops.py LOOP SPINS`: loops under `trainmark.timed` whose figures turns could change.

A millisecond of their work is SPINS rounds of arithmetic, or with 0 a sleep.
"""

import itertools
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import trainmark

Work = Callable[[int], None]
_READERS = 8


def work_for(spins: int, milliseconds: int) -> None:
    if spins:
        sum(number * number for number in range(spins * milliseconds))
    else:
        time.sleep(milliseconds / 1000)


def _waiting_loader(batches_a_second: float, work: Work) -> None:
    """Wait for storage, which answers also while the process is stopped."""

    def batches() -> Iterator[None]:
        read = partial(time.sleep, _READERS / batches_a_second)
        ahead = deque(readers.submit(read) for _ in range(_READERS))
        while True:
            batch = ahead.popleft().result()
            ahead.append(readers.submit(read))
            yield batch

    with ThreadPoolExecutor(_READERS) as readers:
        for _ in trainmark.timed(batches(), samples=1):
            work(5)


def _accumulation(work: Work) -> None:
    for step in trainmark.timed(itertools.count(1), samples=1):
        work(20 if step % 4 else 140)


def _short_epochs(work: Work) -> None:
    def epoch() -> Iterator[int]:
        work(150)
        yield from range(10)

    for _ in range(1000):
        for _ in trainmark.timed(epoch(), samples=1):
            work(15)


def _checkpoints(work: Work) -> None:
    for step in trainmark.timed(itertools.count(1), samples=1):
        work(10 if step % 40 else 400)


def _validation(work: Work) -> None:
    for _ in range(1000):
        for _ in trainmark.timed(range(20), samples=1):
            work(10)
        work(200)


def _until_a_last_step(work: Work) -> None:
    step = 0
    while step < 10**6:
        for _ in trainmark.timed(range(50), samples=1):
            work(10)
            step += 1


def _read_ahead(work: Work) -> None:
    for _ in list(trainmark.timed(range(5000), samples=1)):
        work(1)


LOOPS: dict[str, Callable[[Work], None]] = {
    "waiting_loader": partial(_waiting_loader, 50),
    "slower_loader": partial(_waiting_loader, 37.5),
    "accumulation": _accumulation,
    "short_epochs": _short_epochs,
    "checkpoints": _checkpoints,
    "validation": _validation,
    "until_a_last_step": _until_a_last_step,
    "read_ahead": _read_ahead,
}

if __name__ == "__main__":
    LOOPS[sys.argv[1]](partial(work_for, int(sys.argv[2])))
