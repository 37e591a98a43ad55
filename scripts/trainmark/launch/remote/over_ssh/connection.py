"""One ssh process, from the login to the end of the command on its host."""

import os
import pickle
import re
import selectors
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress

from trainmark.launch.remote.over_ssh import LENGTH_BYTES, READY, failures, heartbeat

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 2
# Those on the command line go before the user's own. The user's keys, aliases and jump hosts still hold.
_OPTIONS = {
    "BatchMode": "yes",
    "StrictHostKeyChecking": "yes",
    "ConnectTimeout": _CONNECT_SECONDS,
    "ConnectionAttempts": 1,
    # A little longer than the host waits, so that it has ended its processes when the head gives it up.
    "ServerAliveInterval": _KEEP_ALIVE_SECONDS,
    "ServerAliveCountMax": heartbeat.SILENCE_SECONDS // _KEEP_ALIVE_SECONDS + 1,
    # A shared connection would have none of these options, and would outlive us.
    "ControlPath": "none",
    "ClearAllForwardings": "yes",
    "PermitLocalCommand": "no",
    "RemoteCommand": "none",
    "LogLevel": "INFO",
}
# The host's Python needs these to start, and to find our package.
_NEEDED_AT_START = re.compile(r"LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE|NOUSERSITE|DONTWRITEBYTECODE)")
_CHUNK = 2**16


def ssh_arguments(host: str) -> list[str]:
    options = [f"-o{name}={value}" for name, value in _OPTIONS.items()]
    return ["ssh", "-T", "-x", *options, "--", host, "/bin/sh"]


def _line_for_sh(env: Mapping[str, str]) -> bytes:
    folder, python = shlex.quote(os.getcwd()), shlex.quote(sys.executable)  # noqa: PTH109
    needed = (f"{name}={shlex.quote(env[name])}" for name in filter(_NEEDED_AT_START.fullmatch, env))
    steps = [
        f"cd {folder} || {{ echo {failures.NO_FOLDER} >&2; exit 1; }}",
        f"test -x {python} || {{ echo {failures.NO_PYTHON} >&2; exit 1; }}",
        "unset PYTHONPATH PYTHONHOME",
        f"{' '.join(needed)} exec {python} -P -m trainmark.launch.remote.over_ssh.host",
    ]
    return os.fsencode("; ".join(steps) + "\n")


class Connection:
    """Call `log_in`, then `feed` and `copy_output` in two threads, and at last `close`."""

    def __init__(self, host: str, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        self._line = _line_for_sh(env)
        raw = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        command = pickle.dumps((list(map(os.fsencode, arguments)), raw))
        self._command = len(command).to_bytes(LENGTH_BYTES) + command
        self.process = subprocess.Popen(
            ssh_arguments(host),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # The ssh to a jump host does not get our options. With no terminal, it cannot prompt either.
            start_new_session=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self._input = self.process.stdin
        # For each of the host's streams, our own of the same kind.
        self._streams = {self.process.stdout.fileno(): 1, self.process.stderr.fileno(): 2}
        self._unread, self._open_streams = {1: b"", 2: b""}, set(self._streams)

    @property
    def errors(self) -> str:
        return self._unread[2].decode(errors="replace")

    def log_in(self, gives_up: Callable[[], bool]) -> bool:
        """Wait until our program is ready on the host, and tell whether it is."""
        self._send(self._line)
        with self._selector() as selector:
            while not all(READY in text for text in self._unread.values()):
                if gives_up() or not self._open_streams:
                    return False
                for stream, chunk in self._read(selector, wait=0.1):
                    self._unread[stream] += chunk
        self._unread = {stream: text.partition(READY)[2] for stream, text in self._unread.items()}
        return True

    def feed(self, must_end: Callable[[float], bool]) -> None:
        """Send the command, and heartbeats until `must_end`, which may wait for the seconds that it gets."""
        with closing(self._input):
            self._send(self._command)
            while self._send(heartbeat.beat()) and not must_end(heartbeat.SECONDS):
                pass

    def copy_output(self, write: Callable[[int, bytes], None], gives_up: Callable[[], bool]) -> None:
        """Pass each piece of output to `write` with the number of its stream, and an empty one at its end."""
        for stream, text in self._unread.items():
            if text:
                write(stream, text)
        with self._selector() as selector:
            while self._open_streams and not gives_up():
                for stream, chunk in self._read(selector, wait=heartbeat.SECONDS):
                    write(stream, chunk)

    def close(self) -> int:
        """Return the exit status of ssh, which is killed if we have given it up."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(0 if self._open_streams else heartbeat.SILENCE_SECONDS)
        self.process.kill()
        return self.process.wait()

    def _send(self, data: bytes) -> bool:
        try:
            while data:
                data = data[self._input.write(data) :]
        except OSError:  # ssh has ended
            return False
        return True

    def _selector(self) -> selectors.BaseSelector:
        selector = selectors.PollSelector()
        for descriptor in self._open_streams:
            selector.register(descriptor, selectors.EVENT_READ)
        return selector

    def _read(self, selector: selectors.BaseSelector, wait: float) -> list[tuple[int, bytes]]:
        pieces, has_ended = [], self.process.poll() is not None
        if not (ready := selector.select(wait)) and has_ended:  # a ProxyCommand may hold a stream open
            self._open_streams.clear()
        for key, _ in ready:
            if not (chunk := os.read(key.fd, _CHUNK)):
                selector.unregister(key.fd)
                self._open_streams.remove(key.fd)
            pieces.append((self._streams[key.fd], chunk))
        return pieces
