"""Reads a cell from its entry points: its setup lines, prefix and command, or the user's model and data.

Each run has another `{seed}`, so that placeholder is filled only where a `repeat` is given.
"""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from trainmark.provenance.reader.code_reader import CodeReader
from trainmark.provenance.reader.shell_text import ShellText
from trainmark.schema.settings import Settings
from trainmark.system import placeholders
from trainmark.system.interpreter import Interpreter, first_imports


def read_cell(
    settings: Settings, inherited: Mapping[str, str] = os.environ, repeat: int | None = None
) -> CodeReader:
    """Find the scripts and interpreters that a cell names, from the working directory."""
    env = {**inherited, **cell_variables(settings, repeat)}
    reader = CodeReader(env | Interpreter.of(settings).activation(env) | first_imports(env))
    reader.read_shell(cell_lines(settings, repeat))
    values = _placeholder_values(settings, repeat)
    for name in sorted(placeholders.names_in(settings.shell_command) & values.keys()):
        reader.read_shell(ShellText(shlex.quote(values[name])))  # it is one word, also if it has spaces
    for file in settings.user_files:
        reader.read_script(Path(file).expanduser())
    return reader


def cell_lines(settings: Settings, repeat: int | None = None) -> ShellText:
    """Return all lines that the shell runs for a cell."""
    return ShellText(
        "\n".join([*settings.setup, settings.interpreter.prefix, cell_command(settings, repeat)])
    )


def cell_command(settings: Settings, repeat: int | None = None) -> str:
    return placeholders.fill_text(settings.shell_command, _placeholder_values(settings, repeat))


def cell_variables(settings: Settings, repeat: int | None = None) -> dict[str, str]:
    values = _placeholder_values(settings, repeat)
    return {name: placeholders.fill_text(text, values) for name, text in settings.env.items()}


def _placeholder_values(settings: Settings, repeat: int | None) -> dict[str, str]:
    if settings.shell_folder:
        return settings.params
    values = placeholders.setting_values(settings, repeat or 0)
    if repeat is None:
        del values["seed"]
    return values | {"python": Interpreter.of(settings).executable}
