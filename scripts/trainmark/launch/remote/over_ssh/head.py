"""The head's end of the connections: `python -m ...head COUNT HOST... COMMAND...` runs the command on each.

It is a small process of its own, so that a busy workflow cannot delay a heartbeat.
"""

import os
import random
import resource
import shutil
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from trainmark.launch.remote import ssh
from trainmark.launch.remote.over_ssh import failures, variables
from trainmark.launch.remote.over_ssh.connection import Connection
from trainmark.messages.hosts import HostMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.hosts import HOST

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_SHELL_SIGNAL_BASE = 128
# A login costs the head processor time, and too many at once would run into ssh's time limit.
_LOGINS_AT_ONCE = 64
_LOGIN_SECONDS = 60
# A host ends its processes in a few seconds, and ssh gives up a cut link within half a minute.
_ENDING_SECONDS = 40
_LONGEST_HELD_LINE = 2**20


class Tasks:
    """The copies of a command, one for each item of `hosts`. The first that fails ends the others."""

    def __init__(self, hosts: Sequence[str], arguments: Sequence[str]) -> None:
        self._hosts, self._arguments = hosts, arguments
        self._logins, self._writing = threading.Semaphore(_LOGINS_AT_ONCE), threading.Lock()
        self._must_end, self._ended_at = threading.Event(), 0.0
        self.status = 0
        self.problems: dict[str, Diagnostic] = {}

    def end(self, status: int) -> None:
        if not self._must_end.is_set():
            self.status, self._ended_at = status, time.monotonic()
            self._must_end.set()

    def run_one(self, number: int) -> None:
        # ssh inherits this, and so outlasts a signal to all our processes, until its host has cleaned up.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        host = self._hosts[number]
        try:
            with self._logins:
                connection = self._log_in(host, number)
            if connection:
                self._follow(host, connection)
        except OSError as error:
            self._fail(HostMessage.HOST_UNREACHABLE(host=host, detail=str(error)))
        except BaseException:
            self.end(1)
            raise

    def _log_in(self, host: str, number: int) -> Connection | None:
        if not shutil.which("ssh"):
            self._fail(HostMessage.SSH_MISSING(host=host))
            return None
        env = variables.to_send(os.environ) | {HOST: host, ssh.TASK_VARIABLE: str(number)}
        for tried in count():
            if self._must_end.wait(random.uniform(0, 2**tried - 1) / 2):
                return None
            connection, deadline = Connection(host, self._arguments, env), time.monotonic() + _LOGIN_SECONDS
            if connection.log_in(lambda: self._must_end.is_set() or time.monotonic() > deadline):  # noqa: B023
                return connection
            if (status := connection.close()) < 0 and self._must_end.is_set():
                return None
            problem = failures.explain(host, connection.errors, status == ssh.UNREACHED)
            if time.monotonic() > deadline:
                problem = HostMessage.HOST_LOGIN_STUCK(host=host, seconds=_LOGIN_SECONDS)
            if tried + 1 >= failures.tries_for(problem, connection.errors):
                break
        self._fail(problem)
        return None

    def _follow(self, host: str, connection: Connection) -> None:
        unfinished = {1: b"", 2: b""}

        def write(stream: int, chunk: bytes) -> None:
            """Keep the lines of several hosts apart. Those of a single one pass as they come."""
            text = unfinished[stream] + chunk
            is_held = len(self._hosts) > 1 and chunk and len(text) < _LONGEST_HELD_LINE
            end = text.rfind(b"\n") + 1 if is_held else len(text)
            unfinished[stream] = text[end:]
            self._write(stream, text[:end])

        # In a thread of its own, so that output which nobody takes holds up no heartbeat.
        threading.Thread(target=connection.feed, args=[self._must_end.wait], daemon=True).start()
        connection.copy_output(write, self._is_overdue)
        status = connection.close()
        if status == ssh.UNREACHED or status < 0:
            self._fail(HostMessage.HOST_LOST(host=host))
        elif status:
            self.end(status)

    def _is_overdue(self) -> bool:
        return self._must_end.is_set() and time.monotonic() > self._ended_at + _ENDING_SECONDS

    def _write(self, stream: int, text: bytes) -> None:
        with self._writing:
            try:
                while text:
                    text = text[os.write(stream, text) :]
            except OSError:
                self.end(1)

    def _fail(self, problem: Diagnostic) -> None:
        self.problems.setdefault(problem.fields["host"], problem)
        self.end(ssh.UNREACHED)


def main(hosts: Sequence[str], arguments: Sequence[str]) -> int:
    parent, tasks, signals = os.getppid(), Tasks(hosts, arguments), list[int]()
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, lambda number, frame: signals.append(number))
    with suppress(ValueError, OSError):  # each host takes three files
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    threads = [threading.Thread(target=tasks.run_one, args=[number]) for number in range(len(hosts))]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            thread.join(0.1)
            if signals or os.getppid() != parent:
                tasks.end(_SHELL_SIGNAL_BASE + (signals or [signal.SIGHUP])[0])
    _report([tasks.problems[host] for host in dict.fromkeys(hosts) if host in tasks.problems])
    return ssh.UNREACHED if tasks.problems else tasks.status


def _report(problems: list[Diagnostic]) -> None:
    with suppress(OSError):
        lines = "".join(map(ssh.problem_line, problems))
        if lines and (path := os.environ.get(ssh.PROBLEMS_FILE)):
            Path(path).write_text(lines)
            lines = "".join(f"trainmark: {each}\n" for each in problems)
        print(lines, end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    end_of_hosts = 2 + int(sys.argv[1])
    os._exit(main(sys.argv[2:end_of_hosts], sys.argv[end_of_hosts:]))
