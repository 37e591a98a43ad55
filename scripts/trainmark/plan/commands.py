"""Checks on command benchmarks that guard against a wrong or stale number."""

import re
from dataclasses import replace

from trainmark.config.keys import TIMED_KEYS
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.settings import CommandSettings, to_stored
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.shell import fill_command

_OWN_LAUNCHER = re.compile(r"(\{python\}|(\S*/)?(python[\d.]*|torchrun))\s")


def check_commands(grid: list[CommandSettings], place: Place) -> None:
    seen: dict[str, CommandSettings] = {}
    for settings in grid:
        if settings.nodes > 1 and not settings.launcher:
            raise ConfigProblem(
                (*place, "nodes"),
                "this would start the command on the first node only. Give a launcher, such as per_node",
            )
        if settings.launcher == "torchrun" and (found := _OWN_LAUNCHER.match(settings.command)):
            raise ConfigProblem(
                (*place, "command"),
                f"launcher: torchrun starts the script itself. Leave out '{found[1]}' and its options",
            )
        timing = to_stored(settings).keys() & TIMED_KEYS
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
        if (twin := seen.setdefault(_what_runs(settings), settings)) != settings:
            raise _idle_axis(twin, settings, place)
        try:
            fill_command(settings.command, settings.params)
        except ValueError as error:
            raise ConfigProblem((*place, "command"), str(error)) from None


def _idle_axis(one: CommandSettings, other: CommandSettings, place: Place) -> ConfigProblem:
    """Two cells that run the same thing would show noise as the effect of a setting."""
    first, second = (to_stored(replace(each, params={})) | each.params for each in (one, other))
    names = [name for name in first | second if first.get(name) != second.get(name)]
    return ConfigProblem(
        (*place, "params", names[0]) if names[0] in other.params else (*place, names[0]),
        f"varying {' and '.join(names)} changes nothing about the run. "
        f"Use {{{names[0].removeprefix('global_')}}} in the command, or give one value",
    )


def _what_runs(settings: CommandSettings) -> str:
    values = placeholders.setting_values(settings, repeat=0)
    passed = {name: values[name] for name in placeholders.used_by(settings) & values.keys()}
    # More GPUs reach a program by themselves; more CPU workers only through a placeholder or a launcher.
    workers = settings.workers if settings.on_gpu or settings.has_ranks else 1
    rest = replace(settings, params={}, workers=workers, batch_size=0, global_batch_size=0, seed=0)
    return digest([passed, to_stored(rest)])
