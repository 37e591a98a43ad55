"""All that differs between the kinds of benchmark. A new kind is one module here, and one line in `KINDS`."""

from collections.abc import Collection
from typing import Any

from trainmark.schema.metric import Metric
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.workloads.builtin import BuiltIn
from trainmark.workloads.command import Command
from trainmark.workloads.interface import Workload
from trainmark.workloads.logs import Logs
from trainmark.workloads.tasks import Tasks

# A cell is of the first kind whose key it has, so a special kind of command stands above `Command`.
KINDS: list[type[Workload[Any]]] = [
    Logs,
    Tasks,
    Command,
    BuiltIn,
]


def workload_of(cell: PlannedCell | Spec | Settings) -> Workload[Any]:
    """Return the object that answers, for this cell, all that depends on its kind."""
    spec = cell.spec if isinstance(cell, PlannedCell) else cell
    settings = spec.settings if isinstance(spec, Spec) else spec
    return next(kind for kind in KINDS if getattr(settings, kind.key, None))(settings)


def kind_chosen_by(given: Collection[str]) -> type[Workload[Any]] | None:
    """Return the kind that these keys of a config ask for."""
    return next((kind for kind in KINDS if kind.is_chosen_by(given)), None)


def all_metrics(planned: PlannedCell) -> dict[str, Metric]:
    """Return the metrics that a cell's logs are read with: those of its kind, and those of the config."""
    return workload_of(planned).metrics | planned.metrics
