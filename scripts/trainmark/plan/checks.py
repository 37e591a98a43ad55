"""Gives each cell the bounds of the `checks` that name it."""

from trainmark.config.keys import Check
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.errors import suggest
from trainmark.schema.catalog import MODE_ALIASES
from trainmark.schema.metric import DERIVED_UNITS, LARGEST_BATCH_SIZE, RUNNER_UNITS, UTILIZATION_UNITS
from trainmark.schema.plan import Bound, PlannedCell
from trainmark.workloads import workload_of


def attach_checks(checks: list[Check], cells: list[PlannedCell], place: Place) -> None:
    """Attach each check to its cells. One that could never apply is refused, since it would always pass."""
    if not checks:
        return
    known = [
        *dict.fromkeys(name for planned in cells for name in planned.metrics),
        *RUNNER_UNITS,
        *DERIVED_UNITS,
        *UTILIZATION_UNITS,
    ]
    for kind in dict.fromkeys(type(workload_of(planned)) for planned in cells):
        known += [*kind.metrics, *kind.other_metrics]
    if any(planned.search for planned in cells):
        known.append(LARGEST_BATCH_SIZE)
    columns = {"gpus", *(name for planned in cells for name in planned.columns)}
    for index, check in enumerate(checks):
        here = (*place, "checks", index)
        if check.metric not in known:
            raise ConfigProblem(
                (*here, "metric"), f"unknown metric '{check.metric}'. {suggest(check.metric, known)}"
            )
        if name := min(check.where.keys() - columns, default=None):
            raise ConfigProblem((*here, "where", name), f"unknown setting '{name}'. {suggest(name, columns)}")
        if not (chosen := [planned for planned in cells if _is_named(planned, check)]):
            raise ConfigProblem((*here, "where"), "this matches no cell. Check its values")
        for planned in chosen:
            planned.checks.append(Bound(metric=check.metric, min=check.min, max=check.max, position=index))


def _is_named(planned: PlannedCell, check: Check) -> bool:
    gpus = planned.columns.get("workers", "") if planned.columns.get("device") == "gpu" else "0"
    columns = {"gpus": gpus} | planned.columns
    return all(_plain(columns.get(name, "")) in map(_plain, values) for name, values in check.where.items())


def _plain(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return MODE_ALIASES.get(word := text.strip().lower(), word)
