"""Checks on command benchmarks that guard against a wrong or stale number."""

import json
from pathlib import Path

from trainmark.plan.identity import scripts_in
from trainmark.plan.settings import Settings, used_placeholders
from trainmark.plan.source import ConfigProblem, Place
from trainmark.schema import placeholders
from trainmark.schema.spec import Spec
from trainmark.system.inputs import covered_files
from trainmark.system.shell import fill_command

_ONLY_IF_PASSED = ("params", "workers", "nodes", "batch_size", "global_batch_size", "seed")


def refuse_idle_axes(grid: list[Settings], place: Place) -> None:
    """Two cells that run the same thing would show noise as the effect of a setting."""
    seen: dict[str, Settings] = {}
    for settings in grid:
        if "command" in settings and "nodes" in settings and "launcher" not in settings:
            raise ConfigProblem(
                (*place, "nodes"),
                "this would start the command on the first node only. Give a launcher, such as per_node",
            )
        twin = seen.setdefault(_what_runs(settings), settings) if "command" in settings else settings
        if twin == settings:
            continue
        first, second = (cell | cell.get("params", {}) for cell in (twin, settings))
        names = [name for name in first | second if name != "params" and first.get(name) != second.get(name)]
        name = names[0]
        where = ("params", name) if name in settings.get("params", {}) else (name,)
        placeholder = name.removeprefix("global_")
        raise ConfigProblem(
            (*place, *where),
            f"varying {' and '.join(names)} changes nothing about the run. "
            f"Use {{{placeholder}}} in the command, or give one value",
        )


def refuse_unfit_values(grid: list[Settings], place: Place) -> None:
    for settings in grid:
        if "<<" in settings.get("command", ""):
            try:
                fill_command(settings["command"], settings.get("params", {}))
            except ValueError as error:
                raise ConfigProblem((*place, "command"), str(error)) from None


def untracked_scripts(specs: list[Spec]) -> list[str]:
    """Scripts that commands name, but whose edits would not make a new cell."""
    named: dict[tuple[str, ...], set[str]] = {}
    for spec in specs:
        command = placeholders.fill_text(spec.settings.get("command", ""), spec.settings.get("params", {}))
        named.setdefault(tuple(spec.inputs), set()).update(filter(_is_file, scripts_in(command)))
    untracked: set[str] = set()
    for inputs, scripts in named.items():
        if scripts:
            covered = {path.resolve() for pattern in inputs for path in covered_files(pattern)}
            untracked.update(script for script in scripts if Path(script).resolve() not in covered)
    return sorted(untracked)


def _is_file(name: str) -> bool:
    return len(name) < 255 and Path(name).is_file()


def _what_runs(settings: Settings) -> str:
    values = placeholders.setting_values(settings, repeat=0)
    passed = {name: values[name] for name in used_placeholders(settings) & values.keys()}
    # More GPUs reach a program by themselves; more CPU workers only through a placeholder or a launcher.
    reach = settings["device"] == "gpu" or settings.get("launcher") in ("horovod", "srun")
    nodes = settings.get("nodes") if "launcher" in settings or "nodes" in passed else None
    fixed = {key: value for key, value in settings.items() if key not in _ONLY_IF_PASSED}
    return json.dumps([passed, reach and settings["workers"], nodes, fixed], sort_keys=True)
