"""Refuses commands that would give a wrong number, or show noise as the effect of a setting."""

import re
from dataclasses import replace

from trainmark.config.settings import SETTINGS, names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import CommandSettings, to_stored
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.shell import fill_command

TIMING = names_of(timing=True)
_STARTS_WITH_PYTHON = re.compile(r"(\{python\}|(\S*/)?(python[\d.]*|torchrun))\s")


def check_commands(grid: list[CommandSettings], place: Place) -> None:
    seen: dict[str, CommandSettings] = {}
    for settings in grid:
        _check_launcher(settings, place)
        _check_timing_names(settings, place)
        if (twin := seen.setdefault(_what_runs(settings), settings)) != settings:
            raise _idle_axis(twin, settings, place)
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


def _what_runs(settings: CommandSettings) -> str:
    """Return a hash of all the settings that reach the program."""
    values = placeholders.setting_values(settings, repeat=0)
    passed = {name: values[name] for name in placeholders.used_by(settings) & values.keys()}
    # More GPUs reach a program by themselves; more CPU workers only through a placeholder or a launcher.
    workers = settings.workers if settings.on_gpu or launcher_of(settings).has_ranks else 1
    rest = replace(settings, params={}, workers=workers, batch_size=0, global_batch_size=0, seed=0)
    return digest([passed, to_stored(rest)])


def _idle_axis(one: CommandSettings, other: CommandSettings, place: Place) -> ConfigProblem:
    first, second = (to_stored(replace(each, params={})) | each.params for each in (one, other))
    names = [name for name in first | second if first.get(name) != second.get(name)]
    return ConfigProblem(
        (*place, "params", names[0]) if names[0] in other.params else (*place, names[0]),
        f"varying {' and '.join(names)} changes nothing about the run. "
        f"Use {{{names[0].removeprefix('global_')}}} in the command, or give one value",
    )
