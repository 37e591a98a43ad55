"""Expands a benchmark into points: defaults, then its own settings, then each case."""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from trainmark.config.keys import Axes, Benchmark, Case, Defaults, SearchKeys, Shared
from trainmark.config.settings import ALTERNATIVES, SETTINGS, names_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.workloads import kind_chosen_by
from trainmark.workloads.interface import PARAM, Level, Point, Workload

# The key of the case that a point comes from.
CASE = "case"
# The key of the range of a search. The point's batch_size is its lower end.
SEARCH = "search"

MAX_RUNS = 100_000
_MAX_COMPARISONS = 2_000_000
# Params add up too, but each has a key of its own.
_ADDING_UP = set(names_of(adds_up=True)) - {"params"}
_TIMING = names_of(timing=True)
_SPREAD = {"nodes", "workers_per_node"}
_WORKER_COUNTS = ("device", "gpus", "workers", "nodes", "workers_per_node")


def expand(benchmark: Benchmark, defaults: Defaults, place: Place) -> list[Point]:
    points: list[Point] = []
    for kind, levels in _stacks(benchmark, defaults, place):
        crossed = map(_merge, product(*map(_points, levels)))
        points += islice(kind.variants(crossed, benchmark, place), MAX_RUNS + 1)
        refuse_too_many(len(points), place)
    return points


def size(benchmark: Benchmark, defaults: Defaults, place: Place) -> int:
    """Count the points without making them. The variants that a kind adds are not counted."""
    return sum(math.prod(map(_level_size, levels)) for _, levels in _stacks(benchmark, defaults, place))


def refuse_too_many(runs: int, place: Place) -> None:
    if runs > MAX_RUNS:
        raise ConfigProblem(place, f"the config has over {MAX_RUNS:,} runs. Use fewer cells or repeats")


def exclusions(benchmark: Benchmark, cells: int, place: Place) -> list[list[Point]]:
    """Return, for each item of `exclude`, the points that it stands for."""
    levels = [_axes(item) for item in benchmark.exclude]
    if sum(map(_level_size, levels)) > min(MAX_RUNS, _MAX_COMPARISONS // cells):
        raise ConfigProblem(
            (*place, "exclude"), "this has too many combinations. List what you want as cases"
        )
    return [list(_points(level)) for level in levels]


def _stacks(
    benchmark: Benchmark, defaults: Defaults, place: Place
) -> Iterator[tuple[type[Workload[Any]], list[Level]]]:
    """Yield, for each case, its kind and its levels from the outermost."""
    default_level, benchmark_level = _level(defaults, ("defaults",)), _level(benchmark, place)
    cases = [((*place, "cases", index), case) for index, case in enumerate(benchmark.cases)]
    for case_place, case in cases or [(place, Case())]:
        if not (kind := kind_chosen_by(benchmark, case) or kind_chosen_by(defaults)):
            raise ConfigProblem(
                case_place, "give a model, for built-in training, or a command, logs, tasks or a probe"
            )
        own, taken = [benchmark_level, _level(case, case_place)], names_of(kind.settings_kind)
        for level, level_place in zip(own, (place, case_place), strict=True):
            for name in map(_setting_name, level):
                if name not in taken and (refusal := kind.refusal(name, level_place != case_place)):
                    raise ConfigProblem((*level_place, name), refusal)
        applicable = {key: values for key, values in default_level.items() if _setting_name(key) in taken}
        levels = [*_without_overridden([kind.inherited(applicable, own), *own]), {CASE: [case]}]
        if kind.runs_users_program and not levels[0].keys().isdisjoint(_TIMING):
            # A program that never calls `trainmark.timed` is refused only for a timing of its own.
            levels.append({"inherited_timing": [[n for n in _TIMING if not any(n in each for each in own)]]})
        yield kind, levels


def _setting_name(key: str) -> str:
    return key.partition(".")[0]


def _level_size(level: Level) -> int:
    return math.prod(map(len, level.values()))


def _axes(settings: Axes) -> Level:
    """Return the given axes in the order of the report's rows, in which the worker count varies fastest."""
    given = settings.model_fields_set - {"params"}
    level = {key: getattr(settings, key) for key in Axes.model_fields if key in given}
    counts = {key: level.pop(key) for key in _WORKER_COUNTS if key in level}
    return level | {PARAM + name: axis for name, axis in settings.params.items()} | counts


def _level(settings: Shared, place: Place) -> Level:
    """Return all that a level gives, with each setting that is no axis as a list of one value."""
    fixed = settings.model_fields_set & (Shared.model_fields.keys() - Axes.model_fields.keys())
    level = _axes(settings) | {key: [getattr(settings, key)] for key in fixed}
    for alternatives in ALTERNATIVES:
        if len(given := sorted(alternatives & level.keys())) > 1:
            raise ConfigProblem((*place, given[-1]), f"give only one of {' and '.join(given)}")
    implied = {_gpus_alias(count)["device"] for count in settings.gpus}
    if implied and any(device != "auto" and {device} != implied for device in settings.device):
        raise ConfigProblem((*place, "device"), "gpus already sets the device. Remove device, or use workers")
    return level


def _without_overridden(levels: list[Level]) -> list[Level]:
    """Return the levels without the settings that a level further in overrides."""
    kept: list[Level] = []
    taken: set[str] = set()
    for level in reversed(levels):
        kept.insert(0, {key: axis for key, axis in level.items() if key not in taken})
        taken |= level.keys() - _ADDING_UP
        taken.update(*(group for group in ALTERNATIVES if group & level.keys()))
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
    for name in _ADDING_UP:
        parts = [point[name] for point in points if name in point]
        if isinstance(SETTINGS[name].default, dict):
            merged[name] = {key: value for part in parts for key, value in part.items()}
        else:
            merged[name] = [value for part in parts for value in part]
    return merged
