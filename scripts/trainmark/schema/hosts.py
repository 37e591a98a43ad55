"""The name by which results call the host that a process runs on."""

import os
import socket

# The name that the user gave this host. Its own may be another, and two rented machines may share theirs.
HOST = "TRAINMARK_HOST"


def own_name() -> str:
    return os.environ.get(HOST) or socket.gethostname()
