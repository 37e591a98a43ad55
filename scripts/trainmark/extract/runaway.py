"""Stops a pattern that backtracks without end. `re` looks at signals as it works."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# Of processor time, for one block of a log; a sound pattern needs a hundredth of it.
_SECONDS = 3.0
# What was said of each, so that a thousand logs cost one wait.
_stopped: dict[str, str] = {}


class Runaway(Exception):
    pass


@contextmanager
def time_limit(pattern: str, log: object) -> Iterator[None]:
    if pattern in _stopped:
        raise Runaway(_stopped[pattern])

    def stop(*_: object) -> None:
        _stopped[pattern] = (
            f"'{pattern}' backtracks without end on {log}, and was stopped. "
            "Remove repeats inside repeats, such as (a+)+, and a leading .*"
        )
        raise Runaway(_stopped[pattern])

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
