"""Hands a job to the warm runner. Every job pays for what this module imports."""

import marshal
import os
import signal
import socket
from contextlib import suppress

from trainmark.launch.warm_runner import WARM_RUNNER, process_context


def run_in_warm_runner(arguments: list[str]) -> int | None:
    """Return the job's exit status, or None if no warm runner has taken the job."""
    # Removed, since the run's command may itself be a workflow.
    if not (address := os.environ.pop(WARM_RUNNER, "")):
        return None
    lifeline, _ = os.pipe()  # its other end closes when this process dies
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        try:
            connection.connect(address)
            socket.send_fds(connection, [b"."], [0, 1, 2, lifeline])
            request = process_context(), arguments, os.getcwd(), dict(os.environ)  # noqa: PTH109
            connection.sendall(marshal.dumps(request))
            runner = int(answers.readline())
        except (OSError, ValueError):
            return None

        def pass_on(number: int, _frame: object) -> None:
            with suppress(ProcessLookupError):
                os.kill(runner, number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, pass_on)
        # If the runner is killed, the connection lasts until its supervisor has ended the run.
        return int(answers.readline() or 1)
