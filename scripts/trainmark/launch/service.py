"""Starts a helper process that outlives single runs, and that runners reach through a socket."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running_service(module: str, variable: str) -> Iterator[None]:
    """Run a module with a listening socket as its stdin, and name the socket in a variable meanwhile."""
    # A socket needs a short path. The folder keeps other users out.
    address = Path(tempfile.mkdtemp(prefix="trainmark-", dir="/tmp"), "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", module]
        service = subprocess.Popen(command, stdin=listener.fileno(), start_new_session=True)
    os.environ[variable] = str(address)
    try:
        yield
    finally:
        del os.environ[variable]
        service.terminate()
        service.wait()
        shutil.rmtree(address.parent, ignore_errors=True)


@contextmanager
def service_listener() -> Iterator[socket.socket]:
    """Give a service its socket, and remove that afterwards, in case its starter has been killed."""
    with socket.socket(fileno=sys.stdin.fileno()) as listener:
        folder = Path(listener.getsockname()).parent
        try:
            yield listener
        finally:
            shutil.rmtree(folder, ignore_errors=True)
