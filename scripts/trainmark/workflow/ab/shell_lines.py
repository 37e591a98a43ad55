"""What a cell's setup lines and command say, before anything runs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from trainmark.provenance.reached_code import Reach
from trainmark.schema.settings import CommandSettings, Settings, TrainingSettings
from trainmark.system import placeholders
from trainmark.system.interpreter import Interpreter, first_imports

_INSTALLS_ITS_FOLDER = re.compile(r"""\bpip3?(?: +-\S+)* +install\b[^;&|\n]*\s["']?\.[./]*(?![\w./])""")


def shell_text(settings: Settings) -> str:
    """Return all lines that the shell runs for a cell, with their placeholders filled."""
    command = settings.command if isinstance(settings, CommandSettings) else ""
    return "\n".join([*settings.setup, settings.interpreter.prefix, _filled(command, settings)])


def own_variables(settings: Settings) -> dict[str, str]:
    """Return the cell's `env`, with its placeholders filled."""
    return {name: _filled(text, settings) for name, text in settings.env.items()}


def installs_its_side(settings: Settings) -> bool:
    """Tell whether each run begins with `pip install .`, after which the installed copy is its own."""
    return bool(_INSTALLS_ITS_FOLDER.search(shell_text(settings)))


def read_cell(settings: Settings, side_variables: Mapping[str, str]) -> Reach:
    """Find the scripts and interpreters that a cell names. The working directory must be its side's."""
    env = os.environ | dict(side_variables) | own_variables(settings)
    reach = Reach(env | Interpreter.of(settings).activation(env) | first_imports(env))
    reach.shell(shell_text(settings))
    for file in settings.user_files if isinstance(settings, TrainingSettings) else ():
        reach.python(Path(file).expanduser())
    return reach


def _filled(text: str, settings: Settings) -> str:
    values = placeholders.setting_values(settings, repeat=1)
    return placeholders.fill_text(text, values | {"python": Interpreter.of(settings).executable})
