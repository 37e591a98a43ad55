"""Refuses commands that would not run as their config suggests."""

import re

from trainmark.config.settings import SETTINGS, names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import CommandSettings
from trainmark.system import placeholders
from trainmark.system.shell import fill_command

TIMING = names_of(timing=True)
_STARTS_WITH_PYTHON = re.compile(r"(\{python\}|(\S*/)?(python[\d.]*|torchrun))\s")


def check_commands(grid: list[CommandSettings], place: Place) -> None:
    for settings in grid:
        _check_launcher(settings, place)
        _check_timing_names(settings, place)
        try:
            fill_command(settings.command, settings.params)
        except ValueError as error:
            raise ConfigProblem((*place, "command"), str(error)) from None


def _check_launcher(settings: CommandSettings, place: Place) -> None:
    launcher = launcher_of(settings)
    if settings.nodes > 1 and not launcher.spans_nodes:
        raise ConfigProblem(
            (*place, "nodes"),
            "this would start the command on the first node only. Give a launcher, such as per_node",
        )
    if launcher.runs_script and (found := _STARTS_WITH_PYTHON.match(settings.command)):
        raise ConfigProblem(
            (*place, "command"),
            f"launcher: {settings.launcher} starts the script itself. Leave out '{found[1]}' and its options",
        )


def _check_timing_names(settings: CommandSettings, place: Place) -> None:
    """Refuse `steps: 5` beside `{steps}`, which looks as if it filled the placeholder."""
    timing = {name for name in TIMING if getattr(settings, name) != SETTINGS[name].default}
    if name := min(timing & settings.params.keys(), default=None):
        raise ConfigProblem(
            (*place, name), f"'{name}' is both a setting of trainmark.timed and a param. Rename the param"
        )
    if name := min(timing & placeholders.used_by(settings), default=None):
        raise ConfigProblem(
            (*place, name),
            f"'{name}' is a setting of built-in training and of trainmark.timed. "
            "To pass it to a command, move it under params",
        )
