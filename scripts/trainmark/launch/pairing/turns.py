"""How a paired run waits for its turns, which launch/pairing/job.py hands out."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import psutil

from trainmark.system.processes import process_tree
from trainmark.system.processes.process_tree import StopRequest


@dataclass(eq=False, repr=False)
class Turns:
    connection: socket.socket
    stop: StopRequest
    # Names the runs that were started together.
    session: str
    # Whether partners have held memory while it lived.
    has_partners: bool
    # Why it has to run by itself, if it has to.
    unpaired: str = ""
    count: int = 0
    waited: float = 0.0
    longest_wait: float = 0.0
    # They keep the partners' time out of the run's own figures.
    pauses: list[Callable[[], AbstractContextManager[None]]] = field(default_factory=list)
    _runs_alone: bool = field(default=False, init=False)
    # Those of its last stop. They are stopped first, or a loader would work on during the search for them.
    _processes: set[psutil.Process] = field(default_factory=set, init=False)

    def wait(self, progress: float) -> float | None:
        """Stop the run's processes until its next turn. Return the turn's length, or None if it is alone."""
        if self._runs_alone or self.stop.signal_name:
            return None
        self.stop.on_signal = partial(self.connection.shutdown, socket.SHUT_RDWR)
        started, answer = time.monotonic(), b""
        with process_tree.stopped(self._processes) as processes, ExitStack() as paused, suppress(OSError):
            self._processes = {each for each in processes if each.is_running()}
            for pause in self.pauses:
                paused.enter_context(pause())
            self.connection.send(json.dumps(progress).encode())
            answer = self.connection.recv(64)
        self.waited += (waited := time.monotonic() - started)
        self.longest_wait = max(self.longest_wait, waited)
        if not answer:
            self.stop.signal_name = self.stop.signal_name or "the end of its job"
        seconds: float | None = json.loads(answer or b"null")
        self._runs_alone = seconds is None
        self.count += seconds is not None
        self.has_partners |= seconds is not None
        return seconds
