"""Refuses commands that would not run as their config suggests."""

import re

from trainmark.config.settings import SETTINGS, names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import CommandSettings
from trainmark.system import placeholders
from trainmark.system.shell import fill_command

# The settings of a command's timed part. Programs may have params of the same names.
TIMING = (*names_of(timing=True), *names_of(watching=True))
_STARTS_WITH_PYTHON = re.compile(r"(\{python\}|(\S*/)?(python[\d.]*|torchrun))\s")


def check_commands(grid: list[CommandSettings], place: Place) -> None:
    for settings in grid:
        _check_launcher(settings, place)
        _check_timing_names(settings, place)
        if settings.samples and not settings.timed:
            raise ConfigProblem(
                (*place, "samples"),
                "this counts the samples of a step under timed: true. Add that, or leave samples out",
            )
        try:
            fill_command(settings.command, settings.params)
        except ValueError as error:
            raise ConfigProblem((*place, "command"), str(error)) from None
    _check_samples_follow_batch_size(grid, place)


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
            (*place, name), f"'{name}' is both a setting of the timed part and a param. Rename the param"
        )
    if name := min(timing & placeholders.used_by(settings), default=None):
        raise ConfigProblem(
            (*place, name),
            f"'{name}' is a setting of the timed part, and fills no placeholder. "
            "To pass it to a command, move it under params",
        )


def _check_samples_follow_batch_size(grid: list[CommandSettings], place: Place) -> None:
    """Refuse one count of samples for several batch sizes, since it can be right for only one of them."""
    sizes: dict[object, int] = {}
    for settings in (each for each in grid if each.samples):
        program = settings.command, settings.samples, *sorted(settings.params.items())
        if (size := sizes.setdefault(program, settings.batch_size)) != settings.batch_size:
            raise ConfigProblem(
                (*place, "samples"),
                f"{settings.samples} samples cannot be right for both batch sizes {size} and "
                f"{settings.batch_size}. Give each its own under cases, or leave samples out",
            )
