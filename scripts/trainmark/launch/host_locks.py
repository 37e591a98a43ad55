"""Takes the machine lock of every host of a run.

`python -m trainmark.launch.host_locks wait|try shared|alone` holds one, for a runner that is elsewhere.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from trainmark.launch.machine_lock import VARIABLE, machine_lock
from trainmark.launch.remote import command_on
from trainmark.messages.errors import UserError
from trainmark.schema.pool import Lease, lease_of
from trainmark.schema.spec import Spec
from trainmark.system.processes.process_tree import StopRequest
from trainmark.system.terminal import exit_on_user_error, to_log_and_terminal

_HELD, _BUSY = "held", "busy"
_Holders = dict[str, subprocess.Popen[str]]


def locks_of_run(spec: Spec, stop: StopRequest) -> AbstractContextManager[object]:
    if (lease := lease_of(spec)) is None:
        # A job of its own has its turn from the scheduler.
        return nullcontext() if spec.settings.cluster else machine_lock(stop)
    return _remote_locks(lease, stop) if lease.lock_hosts else machine_lock(stop, lease.shares_machine)


@contextmanager
def _remote_locks(lease: Lease, stop: StopRequest) -> Iterator[None]:
    """Take all locks or none. Nobody waits for one while holding another, so there is no deadlock."""
    holders: _Holders = {}
    on_signal, stop.on_signal = stop.on_signal, lambda: _ask_to_end(holders)
    try:
        while not stop.signal_name:
            others = [host for host in lease.lock_hosts if host not in holders]
            if not (busy := _take(others, "try", lease, holders, stop)):
                break
            _release(holders)
            to_log_and_terminal(f"Another workflow is timing a run on {busy[0]}; waiting for it")
            _take(busy[:1], "wait", lease, holders, stop)
        stop.on_signal = on_signal
        os.environ[VARIABLE] = ""  # a benchmark that runs trainmark itself has the lock already
        yield
    finally:
        _release(holders)


def _take(hosts: list[str], how: str, lease: Lease, holders: _Holders, stop: StopRequest) -> list[str]:
    """Start a holder on each of these hosts, and return those on which another has the lock."""
    holder = [sys.executable, "-P", "-m", "trainmark.launch.host_locks", how]
    holder += ["shared" if lease.shares_machine else "alone"]
    for host in hosts:
        command = command_on(lease.reach, host, holder)
        holders[host] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    answers = {host: _answer(holders[host]) for host in hosts}
    if (failed := [host for host in hosts if not answers[host]]) and not stop.signal_name:
        raise UserError(f"the machine lock of {', '.join(failed)} could not be taken.")
    return [host for host in hosts if answers[host] == _BUSY]


def _answer(holder: subprocess.Popen[str]) -> str:
    return next((word for line in holder.stdout or () if (word := line.strip()) in (_HELD, _BUSY)), "")


def _ask_to_end(holders: _Holders) -> None:
    for holder in holders.values():
        holder.terminate()


def _release(holders: _Holders) -> None:
    _ask_to_end(holders)
    while holders:
        holders.popitem()[1].communicate()


if __name__ == "__main__":
    with (
        exit_on_user_error(),
        machine_lock(StopRequest(), sys.argv[2] == "shared", waits=sys.argv[1] == "wait") as is_held,
    ):
        print(_HELD if is_held else _BUSY, flush=True)
        if is_held:
            signal.pause()
