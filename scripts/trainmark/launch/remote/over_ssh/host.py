"""The host's end of a connection: runs the head's command for as long as the head is heard."""

import os
import pickle
import signal
import socket
import subprocess
import sys

from trainmark.launch.remote.over_ssh import LENGTH_BYTES, READY, heartbeat, variables
from trainmark.launch.remote.ssh import UNREACHED
from trainmark.system.processes.process_tree import StopRequest, die_with, end_descendants, run_guarded

_SHELL_SIGNAL_BASE = 128
_NOT_FOUND = 127


def _receive(size: int) -> bytes:
    """Read without a buffer, which would swallow the first heartbeats."""
    data = b""
    while len(data) < size:
        if not (chunk := os.read(0, size - len(data))):
            raise SystemExit(1)
        data += chunk
    return data


def _serve(stop: StopRequest) -> int:
    for stream in (1, 2):
        os.write(stream, READY)
    signal.alarm(heartbeat.SILENCE_SECONDS)  # kills this process, if the link is cut just now
    arguments, raw = pickle.loads(_receive(int.from_bytes(_receive(LENGTH_BYTES))))
    signal.alarm(0)
    sent = {os.fsdecode(name): os.fsdecode(value) for name, value in raw.items()}
    env, parent = variables.on_this_host(sent, os.environ) | {"HOSTNAME": socket.gethostname()}, os.getpid()
    try:
        child = subprocess.Popen(
            arguments, env=env, stdin=subprocess.DEVNULL, preexec_fn=lambda: die_with(parent, signal.SIGTERM)
        )
    except OSError as error:
        print(f"trainmark: cannot start {os.fsdecode(arguments[0])}: {error.strerror}", file=sys.stderr)
        return _NOT_FOUND
    head = heartbeat.Listener(0, on_end=lambda: os.kill(parent, signal.SIGTERM))
    head.start()
    status = _wait_for(child, stop)
    end_descendants()
    return UNREACHED if head.was_cut() else status


def _wait_for(child: subprocess.Popen[bytes], stop: StopRequest) -> int:
    """Sleep until the child ends or a signal comes, so as to take no time from a run."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    while (code := child.poll()) is None and not stop.signal_name:
        os.read(woken, 2**10)
    if code is None:
        code = -signal.Signals[stop.signal_name]
    return min(code if code >= 0 else _SHELL_SIGNAL_BASE - code, UNREACHED - 1)


if __name__ == "__main__":
    os._exit(run_guarded(_serve))
