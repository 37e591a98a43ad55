"""The heartbeat by which a host knows that its head is there. A cut link closes no connection."""

import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

SECONDS = 1.0
# How long a host waits for one.
SILENCE_SECONDS = 20
# If one was on its way for longer, the link was down meanwhile, and ranks may have waited for it too.
LONGEST_DELAY = 5


def beat() -> bytes:
    """Return a heartbeat. It has the head's time, which tells a link that was down from a busy head."""
    return f"{time.monotonic():.3f}\n".encode()


class Listener(threading.Thread):
    """Hears the heartbeats on a file descriptor, and calls `on_end` when they end or fall silent."""

    def __init__(self, descriptor: int, on_end: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._descriptor, self._on_end = descriptor, on_end
        self._was_cut, self._last_heard = False, time.monotonic()

    def run(self) -> None:
        # The two clocks differ by any amount, so only a change in the offset between them tells of a delay.
        unfinished, offsets = b"", list[float]()
        with suppress(OSError):
            while chunk := self._next_chunk():
                now, (*lines, unfinished) = time.monotonic(), (unfinished + chunk).split(b"\n")
                offsets = [*offsets[-1:], *(now - float(line) for line in lines)]
                self._was_cut |= any(abs(new - old) > LONGEST_DELAY for old, new in pairwise(offsets))
                self._last_heard = now
        self._on_end()

    def was_cut(self) -> bool:
        """Tell whether the link has been down. While a heartbeat is overdue, that takes until it is known."""
        while self.is_alive() and time.monotonic() - self._last_heard > LONGEST_DELAY:
            self.join(0.1)
        return self._was_cut

    def _next_chunk(self) -> bytes:
        if select.select([self._descriptor], [], [], SILENCE_SECONDS)[0]:
            return os.read(self._descriptor, 2**16)
        self._was_cut = True
        return b""
