"""Stops a pattern that backtracks without end. `re` looks at signals as it works."""

import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# Of processor time, for one block of a log; a sound pattern needs a hundredth of it.
_SECONDS = 3.0
# After this many logs a pattern gets a tenth of that time, so that a thousand logs do not cost an hour.
_PATIENCE = 3
_times_stopped: Counter[str] = Counter()


class Runaway(Exception):
    pass


@contextmanager
def time_limit(pattern: str, log: object) -> Iterator[None]:
    def stop(*_: object) -> None:
        _times_stopped[pattern] += 1
        raise Runaway(
            f"'{pattern}' backtracks without end on {log}, and was stopped. Remove repeats inside repeats, "
            r"such as (a+)+, and a leading .*; before a leading (\S+), put (?<!\S)"
        )

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(
        signal.ITIMER_VIRTUAL, _SECONDS if _times_stopped[pattern] < _PATIENCE else _SECONDS / 10
    )
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
