"""Importing this gives `trainmark.timed` a clock that only `advance` moves, and no load on the machine.

The time is the size of a file, so a program that is stopped finds that its partners have moved the clock.
"""

import os
import time

from trainmark.train.pacing import interval

_TICKS_A_SECOND = 100_000
_FILE = os.open(f"clock-{os.environ.get('RANK', '0')}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)


def advance(seconds):
    os.ftruncate(_FILE, os.fstat(_FILE).st_size + round(seconds * _TICKS_A_SECOND))


time.perf_counter = lambda: os.fstat(_FILE).st_size / _TICKS_A_SECOND
interval._busy_seconds = lambda: (0.0, 0.0)
