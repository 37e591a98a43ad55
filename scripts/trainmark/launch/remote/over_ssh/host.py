"""The host's end of a connection: runs the head's command for as long as the head is heard."""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from trainmark.launch.remote.over_ssh import READY, SILENCE_SECONDS, variables
from trainmark.launch.remote.ssh import UNREACHED
from trainmark.system.processes.process_tree import StopRequest, die_with, run_guarded

_SHELL_SIGNAL_BASE = 128
_NOT_FOUND = 127


def _watch_the_head(has_fallen_silent: threading.Event) -> None:
    """Stop this process when its input ends or falls silent. A cut link closes nothing."""
    with suppress(OSError):
        while is_heard := select.select([0], [], [], SILENCE_SECONDS)[0]:
            if not os.read(0, 2**16):
                break
        if not is_heard:
            has_fallen_silent.set()
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(stop: StopRequest) -> int:
    for stream in (1, 2):
        os.write(stream, READY)
    signal.alarm(SILENCE_SECONDS)  # which kills this process, if the link is cut before the command is here
    try:
        arguments, raw = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return 1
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
    has_fallen_silent = threading.Event()
    threading.Thread(target=_watch_the_head, args=[has_fallen_silent], daemon=True).start()
    status = _wait_for(child, stop)
    return UNREACHED if has_fallen_silent.is_set() else status


def _wait_for(child: subprocess.Popen[bytes], stop: StopRequest) -> int:
    """Sleep until the child ends or a signal comes, so as to take no time from a run."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    while (code := child.poll()) is None and not stop.signal_name:
        os.read(woken, 2**10)
    if code is None:
        code = -signal.Signals[stop.signal_name]
    return min(code if code >= 0 else _SHELL_SIGNAL_BASE - code, UNREACHED - 1)


if __name__ == "__main__":
    os._exit(run_guarded(_serve))
