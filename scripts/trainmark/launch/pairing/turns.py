"""A run's place among its partners. launch/pairing/job.py hands out the turns."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

from trainmark.system.processes import process_tree
from trainmark.system.processes.process_tree import StopRequest


@dataclass(eq=False, repr=False)
class Seat:
    connection: socket.socket
    stop: StopRequest
    # Names the runs that were started together.
    session: str
    # Whether partners have held memory while it lived.
    has_company: bool
    # Why it is to run by itself, if it is.
    unpaired: str = ""
    turns: int = 0
    waited: float = 0.0
    longest_wait: float = 0.0
    # They keep the partners' time out of the run's own figures.
    pauses: list[Callable[[], AbstractContextManager[None]]] = field(default_factory=list)
    _is_free: bool = field(default=False, init=False)

    def wait(self, progress: float) -> float | None:
        """Stops the run's processes until its next turn. Returns the turn's length; None if it is alone."""
        if self._is_free or self.stop.signal_name:
            return None
        self.stop.on_signal = partial(self.connection.shutdown, socket.SHUT_RDWR)
        started, answer = time.monotonic(), b""
        with process_tree.stopped(), ExitStack() as paused, suppress(OSError):
            for pause in self.pauses:
                paused.enter_context(pause())
            self.connection.send(json.dumps(progress).encode())
            answer = self.connection.recv(64)
        self.waited += (waited := time.monotonic() - started)
        self.longest_wait = max(self.longest_wait, waited)
        if not answer:
            self.stop.signal_name = self.stop.signal_name or "the end of its job"
        seconds: float | None = json.loads(answer or b"null")
        self._is_free = seconds is None
        self.turns += seconds is not None
        self.has_company |= seconds is not None
        return seconds
