"""Gives the processes of a command under `timed: true` what train/hooks/watch.py needs, and no others."""

import os
import re

from trainmark.schema.settings import Settings
from trainmark.train.hooks.watch import STARTUP_FOLDER, VARIABLE

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_SETS_PYTHON_PATH = re.compile(
    rf"""
    (?P<assignment>
        (?:^|[;&|(\n]) \s*  # the start of a command
        (?: (?:export|env|exec|then|do|else|\w+=(?:{_QUOTED}|[^\s;&|'"\\])*) [ \t]+ )*?
        PYTHONPATH=
    ) (?P<is_empty>(?=(?:''|"")?(?:[\s;&|)]|$)))?
    | {_QUOTED} | (?<!\S)\#[^\n]* | <<.*  # quotes, comments and here-documents stay as they are
    """,
    re.VERBOSE | re.DOTALL,
)


def watch_variables(settings: Settings) -> dict[str, str]:
    """Return what to add to a worker's variables. This workflow may itself be a timed command."""
    if settings.timed:
        return {VARIABLE: STARTUP_FOLDER}
    return {VARIABLE: ""} if os.environ.get(VARIABLE) else {}


def keeping_the_hook(shell_text: str, settings: Settings) -> str:
    """Return shell lines in which `PYTHONPATH=src python train.py` still finds our start-up hook."""

    def completed(found: re.Match[str]) -> str:
        if found["assignment"] is None:
            return found[0]
        # An empty entry would put the working directory on the search path.
        return f'{found[0]}"${VARIABLE}"' + (":" if found["is_empty"] is None else "")

    return _SETS_PYTHON_PATH.sub(completed, shell_text) if settings.timed else shell_text
