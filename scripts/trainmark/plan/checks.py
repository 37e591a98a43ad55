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
    columns = {name for planned in cells for name in _values_by_name(planned)}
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
    own = _values_by_name(planned)
    return all(_plain(own.get(name, "")) in map(_plain, values) for name, values in check.where.items())


def _values_by_name(planned: PlannedCell) -> dict[str, str]:
    """Return what `where` can name: the columns, `gpus`, the params, and each key of `model_args`."""
    columns, settings = planned.columns, planned.spec.settings
    gpus = columns.get("workers", "") if columns.get("device") == "gpu" else "0"
    params = {name: value for name, value in settings.params.items() if not columns.get(name)}
    arguments = {f"model_args.{name}": str(v) for name, v in getattr(settings, "model_args", {}).items()}
    return columns | params | {"gpus": columns.get("gpus", gpus)} | arguments


def _plain(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return MODE_ALIASES.get(word := text.strip().lower(), word)
