"""Forks each job's runner from a process that has already imported it.

The imports are four fifths of what a runner costs. The job's own process (client.py) only hands its
arguments, folder, variables and streams to server.py, passes signals on, and waits for the exit status.
"""

import os
import sys

# Names the server's socket.
WARM_RUNNER = "TRAINMARK_WARM_RUNNER"


def process_context() -> list[object]:
    """Return the interpreter, namespaces, cores and niceness, which a job must share with the server."""
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net")]  # noqa: PTH115
    return [sys.executable, *namespaces, os.sched_getaffinity(0), os.nice(0)]
