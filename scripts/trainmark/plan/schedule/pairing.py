"""Which cells can take turns with each other."""

from collections import defaultdict
from collections.abc import Iterable

from trainmark.schema.plan import PlannedCell
from trainmark.schema.spec import Spec

_LAUNCHERS = ("horovod", "one_process", "multi_worker", "torch_distributed")


def why_no_turns(spec: Spec) -> str:
    """Empty, unless its settings rule them out."""
    settings = spec.settings
    if settings.nodes > 1:
        return "it runs on several nodes"
    if settings.faults:
        return "it has faults"
    if spec.needs_mpirun:
        return "mpirun starts its ranks"
    if spec.command and spec.command.launcher == "srun" and settings.cluster and settings.workers > 1:
        return "srun starts its ranks"
    if spec.training and spec.training.strategy_facts.launcher not in _LAUNCHERS:
        return f"the processes of {spec.training.strategy} cannot be stopped between steps"
    return ""


def partner_groups(cells: Iterable[PlannedCell]) -> list[list[PlannedCell]]:
    """The paired cells that do the same work, and fit into the same job."""
    groups = defaultdict(list)
    for planned in cells:
        if (settings := planned.spec.settings).paired and not why_no_turns(planned.spec):
            place = settings.partition, settings.constraint, settings.nodelist, settings.gpu_type
            groups[planned.work, place].append(planned)
    return list(groups.values())
