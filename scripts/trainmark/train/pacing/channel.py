"""A rank's connection to its runner. launch/pairing/coordinator.py is the other end.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import os
import socket
from contextlib import suppress
from typing import Any

# The runner's address and port, and a token by which it knows its own ranks.
COORDINATOR = "TRAINMARK_COORDINATOR"
# Names a file on this node. Once that exists, the node's runner kills the run's processes, and the run is ok.
END_MARKER = "TRAINMARK_END_MARKER"


class Channel:
    def __init__(self, ranks: int = 0) -> None:
        """Connect to the runner. `ranks` is how many processes take part, if this one knows."""
        host, port, token = os.environ[COORDINATOR].split()
        try:
            self._socket = socket.create_connection((host, int(port)))
        except OSError as error:
            raise ConnectionError(
                f"trainmark's runner cannot be reached at {host}:{port} ({error.strerror}). "
                "Let the program share the runner's network"
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile()
        self.tell(token=token, ranks=ranks)

    def tell(self, **message: object) -> None:
        with suppress(ConnectionError):  # the first node's runner leaves once its own ranks have ended
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def ask(self, progress: float = 0.0, is_new_epoch: bool = False) -> dict[str, Any]:
        """Wait until all ranks have asked and it is their turn. Return the order, or nothing to stop."""
        self.tell(progress=progress, is_new_epoch=is_new_epoch)
        with suppress(ConnectionError):
            return dict(json.loads(self._answers.readline() or "{}"))
        return {}

    def wait_until_closed(self) -> None:
        with suppress(ConnectionError):
            self._answers.read()
