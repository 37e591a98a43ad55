"""Lets Horovod's ranks find each other on loopback.

`horovodrun` would do this too, but it spends seconds on importing TensorFlow, listens on every interface,
and cannot pin a rank.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
# Gloo gives up after 30 s by default, less than ranks can lie apart while they import and trace.
_PATIENCE_SECONDS = "600"


@dataclass(frozen=True)
class Rendezvous:
    server: Any
    size: int

    def serve(self) -> None:
        threading.Thread(target=self.server.serve_forever, args=(60,), daemon=True).start()

    def environment(self, rank: int) -> dict[str, str]:
        values = {
            "HOSTNAME": "localhost",
            "RANK": rank,
            "SIZE": self.size,
            "LOCAL_RANK": rank,
            "LOCAL_SIZE": self.size,
            "CROSS_RANK": 0,
            "CROSS_SIZE": 1,
            "CONTROLLER": "gloo",
            "CPU_OPERATIONS": "gloo",
            "GLOO_IFACE": "lo" if sys.platform == "linux" else "lo0",
            "GLOO_RENDEZVOUS_ADDR": LOOPBACK,
            "GLOO_RENDEZVOUS_PORT": self.server.server_address[1],
            "GLOO_TIMEOUT_SECONDS": os.environ.get("HOROVOD_GLOO_TIMEOUT_SECONDS", _PATIENCE_SECONDS),
        }
        return {f"HOROVOD_{name}": str(value) for name, value in values.items()}


@contextmanager
def rendezvous(size: int, horovod_folder: Path | None) -> Iterator[Rendezvous]:
    if horovod_folder:
        sys.path.insert(0, str(horovod_folder))
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    with RendezvousHTTPServer((LOOPBACK, 0), RendezvousHandler, verbose=False) as server:
        server.daemon_threads = True
        yield Rendezvous(server, size)
