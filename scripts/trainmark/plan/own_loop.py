"""Whether a command times itself with `trainmark.timed`, as far as its text tells."""

import re
from contextlib import suppress
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.store.cell_label import scripts_in
from trainmark.system.inputs import covered_names

_CALL = re.compile(rb"\btrainmark\.timed\b|\bfrom trainmark import [^\n]*\btimed\b|\bimport trainmark as ")


def calls_timed(commands: list[str], inputs: list[str]) -> bool:
    """Looks at the commands, the scripts that they name, and the Python files among the inputs."""
    files = [Path(script) for command in commands for script in scripts_in(command)]
    for pattern in inputs:
        with suppress(UserError, OSError):  # the planner names it
            files += [Path(name) for name in covered_names(pattern) if name.endswith(".py")]
    for path in files:
        with suppress(OSError):
            if _CALL.search(path.read_bytes()):
                return True
    return any(_CALL.search(command.encode()) for command in commands)
