"""Gives each cell the bounds of the `checks` that name it."""

from trainmark.plan.config import Check
from trainmark.plan.source import ConfigProblem, Place
from trainmark.schema.catalog import MODE_ALIASES
from trainmark.schema.errors import suggest
from trainmark.schema.formats import BUILT_IN, load_format
from trainmark.schema.handover import Bound, Entry
from trainmark.schema.metric import DERIVED_UNITS, RUNNER_UNITS


def attach_checks(checks: list[Check], entries: list[Entry], place: Place) -> None:
    """A check that could never apply is refused, since it would pass for ever."""
    known = [
        *dict.fromkeys(name for entry in entries for name in entry.metrics),
        *RUNNER_UNITS,
        *DERIVED_UNITS,
    ]
    if any(entry.spec.is_training for entry in entries):
        known += [*load_format(BUILT_IN).metrics, "throughput_before", "throughput_after"]
    columns = {"gpus", *(name for entry in entries for name in entry.columns)}
    for index, check in enumerate(checks):
        here = (*place, "checks", index)
        if check.metric not in known:
            raise ConfigProblem(
                (*here, "metric"), f"unknown metric '{check.metric}'. {suggest(check.metric, known)}"
            )
        for name in sorted(check.where.keys() - columns):
            raise ConfigProblem((*here, "where", name), f"unknown setting '{name}'. {suggest(name, columns)}")
        if not (chosen := [entry for entry in entries if _is_named(entry, check)]):
            raise ConfigProblem((*here, "where"), "this matches no cell. Check its values")
        for entry in chosen:
            entry.checks.append(Bound(metric=check.metric, min=check.min, max=check.max))


def _is_named(entry: Entry, check: Check) -> bool:
    gpus = entry.columns.get("workers", "") if entry.columns.get("device") == "gpu" else "0"
    columns = {"gpus": gpus} | entry.columns
    return all(_plain(columns.get(name, "")) in map(_plain, values) for name, values in check.where.items())


def _plain(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return MODE_ALIASES.get(word := text.strip().lower(), word)
