"""The rendezvous server of Horovod's own drivers, kept to one address and given a secret.

Only a process that has Horovod on its path can import this.
"""

import os
import socket
import threading
from typing import Any

from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

from trainmark.launch.network.rendezvous import SecretPath


class GuardedServer(RendezvousHTTPServer):  # type: ignore[misc]
    """Stands in for Horovod's RendezvousServer.

    The drivers call `start` before they know which address the ranks can reach, so it listens only from the
    call of `listen_on`.
    """

    daemon_threads = True

    def __init__(self, verbose: int = 0) -> None:
        super().__init__(("", 0), RendezvousHandler, verbose)
        self._secret, self._is_serving = SecretPath(), False

    def server_bind(self) -> None:
        """Do nothing, since the base class would bind to every interface at once."""

    def server_activate(self) -> None:
        """Do nothing, since the base class would listen at once."""

    def start(self, handler_cls: Any = RendezvousHandler) -> int:
        secret = self._secret

        class Guarded(handler_cls):  # type: ignore[misc]
            def parse_request(self) -> bool:
                return bool(super().parse_request()) and secret.admits(self)

        self.RequestHandlerClass = Guarded
        return 0

    def listen_on(self, address: str) -> dict[str, str]:
        """Start to serve, and return the variables that lead ranks here."""
        self.socket.bind((address, 0))
        self.socket.listen(socket.SOMAXCONN)
        threading.Thread(target=self.serve_forever, daemon=True).start()
        self._is_serving = True
        # Elastic ranks call through urllib, which would hand the secret to a proxy for the internet.
        direct = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
        no_proxy = direct if direct == "*" else f"{direct},{address}".lstrip(",")
        return self._secret.variables(*self.socket.getsockname()) | {"no_proxy": no_proxy}

    def stop(self) -> None:
        if self._is_serving:
            self.shutdown()
