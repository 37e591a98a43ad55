"""Refuses a grid in which two cells run the same shell command, and so would show noise as an effect."""

from collections.abc import Iterable
from dataclasses import replace

from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import Settings
from trainmark.schema.settings_data import to_stored
from trainmark.system import placeholders
from trainmark.system.file_contents import digest


def refuse_idle_axes(grid: Iterable[Settings], place: Place) -> None:
    seen: dict[str, Settings] = {}
    for settings in grid:
        if settings.shell_command and (twin := seen.setdefault(_what_runs(settings), settings)) != settings:
            raise _idle_axis(twin, settings, place)


def _what_runs(settings: Settings) -> str:
    """Return a hash of all the settings that reach the program."""
    values = placeholders.setting_values(settings, repeat=0)
    passed = {name: values[name] for name in placeholders.used_by(settings) & values.keys()}
    # More GPUs reach a program by themselves; more CPU workers only through a placeholder or a launcher.
    workers = settings.workers if settings.on_gpu or launcher_of(settings).has_ranks else 1
    rest = replace(settings, params={}, workers=workers, batch_size=0, global_batch_size=0, seed=0)
    return digest([passed, to_stored(rest)])


def _idle_axis(one: Settings, other: Settings, place: Place) -> ConfigProblem:
    first, second = (to_stored(replace(each, params={})) | each.params for each in (one, other))
    names = [name for name in first | second if first.get(name) != second.get(name)]
    return ConfigProblem(
        (*place, "params", names[0]) if names[0] in other.params else (*place, names[0]),
        f"varying {' and '.join(names)} changes nothing about the run. "
        f"Use {{{names[0].removeprefix('global_')}}} in the command, or give one value",
    )
