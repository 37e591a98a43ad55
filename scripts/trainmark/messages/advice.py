"""Advice to measure again, as a command that can be pasted.

A template has the field `{again}` for it, as in "To measure it again, {again}".
"""

import glob
import shlex

from trainmark.messages import Message
from trainmark.schema.diagnostic import Diagnostic

RERUN_FIELD = "again"
_ADD_OPTION = "add: --config "
RERUN_STALE = f"{_ADD_OPTION}rerun_stale=true"


def rerun(benchmark: str) -> str:
    """Return the field `again` for all cells of a benchmark."""
    return f"{_ADD_OPTION}rerun={shlex.quote(glob.escape(benchmark))}"


def as_command(again: str, command: str) -> str:
    """Turn the advice to add an option into the advice to run a whole command.

    `command` is the one that started the workflow, and ends in the values of its --config.
    """
    has_option = again.startswith(_ADD_OPTION)
    return f"run: {command} {again.removeprefix(_ADD_OPTION)}" if command and has_option else again


def with_command(diagnostic: Diagnostic, command: str) -> Diagnostic:
    """Word a diagnostic anew, with the whole command in its advice to measure again."""
    if not (command and RERUN_FIELD in diagnostic.fields):
        return diagnostic
    message = next(each for group in Message.__subclasses__() for each in group if each.matches(diagnostic))
    return message(**diagnostic.fields | {RERUN_FIELD: as_command(diagnostic.fields[RERUN_FIELD], command)})


def text_to_paste(diagnostic: Diagnostic) -> str:
    """Return the command or option that a diagnostic's advice ends in, if it has one."""
    return str(diagnostic.fields.get(RERUN_FIELD, "")).partition(": ")[2]
