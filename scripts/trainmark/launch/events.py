"""The one place at which a supervisor waits: for output, for a rank's message, or for a signal."""

import os
import selectors
import signal
from collections.abc import Callable


class Events:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        # An exit ends the wait at once, which keeps wall_time exact.
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        self.watch(reader, lambda: os.read(reader, 4096))

    def watch(self, descriptor: int, on_readable: Callable[[], object]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, on_readable)

    def forget(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def handle(self, wait: float) -> bool:
        """Handle the events that come within `wait` seconds, and tell whether there was any."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            key.data()
        return bool(ready)

    def close(self) -> None:
        self._selector.close()
