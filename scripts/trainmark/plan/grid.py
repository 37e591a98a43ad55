"""Expands a benchmark into points: defaults, then its own settings, then each case."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from trainmark.config.keys import (
    TIMED_KEYS,
    Axes,
    Benchmark,
    Case,
    CommandKeys,
    Defaults,
    SearchKeys,
    Shared,
    TrainingKeys,
)
from trainmark.config.source import ConfigProblem, Place
from trainmark.plan.own_loop import calls_timed
from trainmark.system import placeholders

# One value for each setting that was given. A param's key is PARAM plus its name.
Point = dict[str, Any]
Level = dict[str, list[Any]]
PARAM = "params."
# The key of the case that a point comes from.
CASE = "case"
# The key of the range of a search. The point's batch_size is its lower end.
SEARCH = "search"

MAX_RUNS = 100_000
_MAX_COMPARISONS = 2_000_000
# Ways to say one thing. A level may use one of them, and then overrides the others in outer levels.
_ALTERNATIVES = [{"gpus", "workers"}, {"batch_size", "global_batch_size"}, {"seconds", "steps", "epochs"}]
_SPREAD = {"nodes", "workers_per_node"}


def expand(benchmark: Benchmark, defaults: Defaults, place: Place) -> list[Point]:
    refuse_too_many(size(benchmark, defaults, place), place)
    stacks = _stacks(benchmark, defaults, place)
    return [_merge(points) for stack in stacks for points in product(*map(_points, stack))]


def size(benchmark: Benchmark, defaults: Defaults, place: Place) -> int:
    """The number of points, without making them."""
    return sum(math.prod(map(_level_size, stack)) for stack in _stacks(benchmark, defaults, place))


def refuse_too_many(runs: int, place: Place) -> None:
    if runs > MAX_RUNS:
        raise ConfigProblem(place, f"the config has over {MAX_RUNS:,} runs. Use fewer cells or repeats")


def exclusions(benchmark: Benchmark, cells: int, place: Place) -> list[list[Point]]:
    """For each item of `exclude`, the points that it stands for."""
    levels = [_axes(item) for item in benchmark.exclude]
    if sum(map(_level_size, levels)) > min(MAX_RUNS, _MAX_COMPARISONS // cells):
        raise ConfigProblem(
            (*place, "exclude"), "this has too many combinations. List what you want as cases"
        )
    return [list(_points(level)) for level in levels]


def _stacks(benchmark: Benchmark, defaults: Defaults, place: Place) -> Iterator[list[Level]]:
    """For each case, its levels from the outermost."""
    outer = [_level(defaults, ("defaults",)), _level(benchmark, place)]
    cases = [((*place, "cases", index), case) for index, case in enumerate(benchmark.cases)]
    for case_place, case in cases or [(place, Case())]:
        levels = [*outer, _level(case, case_place)]
        _check_kind(levels, place, case_place)
        yield [*_without_overridden([_applicable(levels), *levels[1:]]), {CASE: [case]}]


def _level_size(level: Level) -> int:
    return math.prod(map(len, level.values()))


def _axes(settings: Axes) -> Level:
    """Ordered as the report's rows will be: what runs varies slowest, and the worker count fastest."""
    given = settings.model_fields_set - {"params"}
    level = {key: getattr(settings, key) for key in Axes.model_fields if key in given}
    counts = {
        key: level.pop(key)
        for key in ("device", "gpus", "workers", "nodes", "workers_per_node")
        if key in level
    }
    return level | {PARAM + name: axis for name, axis in settings.params.items()} | counts


def _level(settings: Shared, place: Place) -> Level:
    fixed = settings.model_fields_set & (Shared.model_fields.keys() - Axes.model_fields.keys())
    level = _axes(settings) | {key: [getattr(settings, key)] for key in fixed}
    for alternatives in _ALTERNATIVES:
        if len(given := sorted(alternatives & level.keys())) > 1:
            raise ConfigProblem((*place, given[-1]), f"give only one of {' and '.join(given)}")
    implied = {_gpus_alias(count)["device"] for count in settings.gpus}
    if implied and any(device != "auto" and {device} != implied for device in settings.device):
        raise ConfigProblem((*place, "device"), "gpus already sets the device. Remove device, or use workers")
    return level


def _advice_for_a_command(key: str) -> str:
    if key in ("profile", "faults", "tuning", "target"):
        return "trainmark cannot do that inside a command. Leave it out"
    return f"To pass it to a command, move it under params, and write {{{key}}} in the command"


def _check_kind(levels: list[Level], place: Place, case_place: Place) -> None:
    is_command = _is_command(levels)
    if not is_command and not any("model" in level for level in levels):
        raise ConfigProblem(case_place, "give a model, for built-in training, or a command, logs or tasks")
    for level, level_place in zip(levels[1:], (place, case_place), strict=True):
        for key in level:
            if is_command and key in TrainingKeys.model_fields and key not in TIMED_KEYS:
                raise ConfigProblem(
                    (*level_place, key),
                    f"'{key}' is a setting of built-in training. {_advice_for_a_command(key)}"
                    + ("; or give it only to the built-in cases" if level_place != case_place else ""),
                )
            if not is_command and key.startswith(PARAM):
                raise ConfigProblem((*level_place, "params"), "params are for a command, and there is none")
            if not is_command and key == "launcher":
                raise ConfigProblem((*level_place, key), "a launcher is for a command. Give a strategy")
            if not is_command and key == "gpu_visibility":
                raise ConfigProblem((*level_place, key), "this is for the ranks of a command. Leave it out")


def _is_command(levels: list[Level]) -> bool:
    if any("command" in level for level in levels[1:]):
        return True
    return "command" in levels[0] and not any("model" in level for level in levels[1:])


def _applicable(levels: list[Level]) -> Level:
    """The defaults that mean something to this kind of benchmark."""
    defaults = levels[0]
    if not _is_command(levels):
        return {k: axis for k, axis in defaults.items() if k.split(".")[0] not in CommandKeys.model_fields}
    commands = next(level["command"] for level in reversed(levels) if "command" in level)
    variables = [text for level in levels for env in level.get("env", []) for text in env.values()]
    used = placeholders.names_in(*commands, *variables)
    placeholder_of = {"batch_size": "batch_size", "global_batch_size": "batch_size", "seed": "seed"}
    placeholder_of |= {key: key.removeprefix(PARAM) for key in defaults if key.startswith(PARAM)}
    inputs = [name for level in levels for names in level.get("inputs", []) for name in names]
    # Other commands keep the ids that they have without these.
    is_timed = defaults.keys() & TIMED_KEYS and calls_timed(commands, inputs)
    refused = TrainingKeys.model_fields.keys() - (TIMED_KEYS if is_timed else ())
    return {
        key: axis
        for key, axis in defaults.items()
        if key not in refused and (key not in placeholder_of or placeholder_of[key] in used)
    }


def _without_overridden(levels: list[Level]) -> list[Level]:
    kept: list[Level] = []
    taken: set[str] = set()
    for level in reversed(levels):
        kept.insert(0, {key: axis for key, axis in level.items() if key not in taken})
        taken |= level.keys() - {"env", "resources", "setup", "inputs"}
        taken.update(*(group for group in _ALTERNATIVES if group & level.keys()))
        if "gpus" in level:
            taken.add("device")
        if level.keys() & _SPREAD:
            taken |= _SPREAD
        if "workers" in level:
            taken.discard("gpus")  # an outer `gpus` still names the device
    return kept


def _points(level: Level) -> Iterator[Point]:
    for values in product(*level.values()):
        point = dict(zip(level, values, strict=True))
        if "gpus" in point:
            point.update(_gpus_alias(point.pop("gpus")))
        if isinstance(size := point.get("batch_size"), SearchKeys):
            point |= {"batch_size": size.search[0], SEARCH: tuple(size.search)}
        yield point


def _gpus_alias(count: int) -> Point:
    return {"device": "gpu", "workers": count} if count else {"device": "cpu", "workers": 1}


def _merge(points: tuple[Point, ...]) -> Point:
    merged = {key: value for point in points for key, value in point.items()}
    merged["env"] = {name: text for point in points for name, text in point.get("env", {}).items()}
    merged["resources"] = {
        name: text for point in points for name, text in point.get("resources", {}).items()
    }
    merged["setup"] = [line for point in points for line in point.get("setup", [])]
    merged["inputs"] = [name for point in points for name in point.get("inputs", [])]
    return merged
