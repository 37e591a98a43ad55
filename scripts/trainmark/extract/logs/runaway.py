"""Stops a pattern that backtracks without end, by a timer signal, which `re` checks for as it works."""

import pickle
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from trainmark.extract.logs.numbers import Unreadable
from trainmark.messages.extract import MetricProblem

# Of processor time, for one block of a log; a sound pattern needs a hundredth of it.
_SECONDS = 3.0
# After this many logs a pattern gets a tenth of that time, so that a thousand logs do not cost an hour.
_FULL_TIME_LOGS = 3
_times_stopped: Counter[str] = Counter()

Result = TypeVar("Result")


class _TimeIsUp(Exception):
    pass


def allow_time_limits() -> None:
    """Install the signal handler. It is done once for a log, as it costs ten times as much as a timer."""

    def stop(*_: object) -> None:
        raise _TimeIsUp

    signal.signal(signal.SIGVTALRM, stop)


@contextmanager
def time_limit(pattern: str, log: object) -> Iterator[None]:
    """Raise `Unreadable` if the block of code takes too much processor time."""
    signal.setitimer(
        signal.ITIMER_VIRTUAL, _SECONDS if _times_stopped[pattern] < _FULL_TIME_LOGS else _SECONDS / 10
    )
    try:
        yield
    except _TimeIsUp:
        _times_stopped[pattern] += 1
        raise Unreadable(MetricProblem.PATTERN_BACKTRACKS(pattern=pattern, log=str(log))) from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def in_own_process(function: Callable[..., Result], *arguments: object) -> Result:
    """Call the function in a new process, for a caller off the main thread, which no signal reaches."""
    call = "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))"
    orders = pickle.dumps(partial(function, *arguments))
    result: Result = pickle.loads(subprocess.check_output([sys.executable, "-P", "-c", call], input=orders))
    return result
