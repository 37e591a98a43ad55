"""All that differs between the kinds of benchmark. A new kind has a module here, and a line in `KINDS`."""

from typing import TYPE_CHECKING, Any

from trainmark.schema.metric import Metric
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.workloads.builtin import BuiltIn
from trainmark.workloads.command import Command
from trainmark.workloads.interface import Workload
from trainmark.workloads.logs import Logs
from trainmark.workloads.probe import Probes
from trainmark.workloads.tasks import Tasks

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Shared

# A cell is of the first kind whose marker it has, so a special kind of command stands above `Command`.
KINDS: list[type[Workload[Any]]] = [
    Logs,
    Tasks,
    Probes,
    Command,
    BuiltIn,
]


def workload_of(cell: PlannedCell | Spec | Settings) -> Workload[Settings]:
    """Return the object that answers, for this cell, all that depends on its kind."""
    spec = cell.spec if isinstance(cell, PlannedCell) else cell
    settings = spec.settings if isinstance(spec, Spec) else spec
    return next(kind for kind in KINDS if getattr(settings, kind.marker, None))(settings)


def kind_chosen_by(*levels: "Shared") -> type[Workload[Any]] | None:
    """Return the kind that these levels of a config ask for, if they ask for any."""
    given = {key for level in levels for key in level.model_fields_set if getattr(level, key)}
    return next((kind for kind in KINDS if kind.is_chosen_by(given)), None)


def all_metrics(planned: PlannedCell) -> dict[str, Metric]:
    """Return the metrics that a cell's logs are read with: those of its kind, and those of the config."""
    return workload_of(planned).metrics | planned.metrics
