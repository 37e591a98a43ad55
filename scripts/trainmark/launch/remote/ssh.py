"""Runs a command on ssh hosts, with this process's working directory and variables.

over_ssh/ has the two programs that do it: one on the head, and one on each host.
"""

import json
import sys
from collections.abc import Sequence

from trainmark.schema.diagnostic import Diagnostic

# The exit status if a host was not reached, or was lost. A command's own 255 becomes 254.
UNREACHED = 255
# Tells each of a command's copies its place among the hosts.
TASK_VARIABLE = "TRAINMARK_TASK"
# Names a file for the lines that say why hosts failed. Without it, they go to standard error.
PROBLEMS_FILE = "TRAINMARK_HOST_PROBLEMS"
_PROBLEM = "trainmark host problem: "


def command(host: str, arguments: Sequence[str]) -> list[str]:
    """Return the command line that runs `arguments` on a host, and has their output and exit status."""
    return command_on_all([host], arguments)


def command_on_all(hosts: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """Return the command line that runs `arguments` on all hosts at once, until one of the copies fails."""
    head = [sys.executable, "-P", "-m", "trainmark.launch.remote.over_ssh.head"]
    return [*head, str(len(hosts)), *hosts, *arguments]


def problem_line(problem: Diagnostic) -> str:
    return f"\n{_PROBLEM}{json.dumps(vars(problem))}\n"


def problems(errors: str) -> dict[str, Diagnostic]:
    """Return why each host failed, from the standard error of a command that exited with UNREACHED."""
    lines = (line.removeprefix(_PROBLEM) for line in errors.splitlines() if line.startswith(_PROBLEM))
    found = (Diagnostic(**json.loads(line)) for line in lines)
    return {each.fields["host"]: each for each in found}
