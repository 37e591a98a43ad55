"""Keeps the workflow's own processes within what the head can bear, and out of the way of runs."""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.system import machine

_MOST_AT_ONCE = 256
# For each job the head has an srun, or a runner with its ssh.
_BYTES_OF_A_JOB, _FILES_OF_A_JOB = 128 * 2**20, 8
_SHARE_OF_THE_CORES = 16


def most_at_once() -> int:
    """Return how many jobs, or questions to hosts, the head keeps going at a time."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    by_files = files // _FILES_OF_A_JOB if files > 0 else _MOST_AT_ONCE
    return max(2, min(_MOST_AT_ONCE, by_files, machine.available_memory() // _BYTES_OF_A_JOB))


@contextmanager
def on_last_cores() -> Iterator[None]:
    """Hold this thread, and what it starts on this machine, to the cores that a run takes last."""
    if not machine.CAN_PIN:
        yield
        return
    before = os.sched_getaffinity(0)
    physical = machine.physical_cores(machine.usable_cores())
    last = physical[-max(1, len(physical) // _SHARE_OF_THE_CORES) :]
    os.sched_setaffinity(0, [cpu for core in last for cpu in core])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
