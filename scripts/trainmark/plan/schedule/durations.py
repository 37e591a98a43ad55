"""How long the runs that are due may take."""

import statistics
from collections.abc import Collection

from trainmark.plan.stored.lineage import lineages
from trainmark.schema.plan import Plan
from trainmark.schema.status import Status
from trainmark.store import Store

# How many are looked at, of the tags and software versions under which a cell's settings were measured.
_MOST_RELATIVES = 3


def usual_seconds(plan: Plan, store: Store, cells: Collection[str]) -> dict[str, float]:
    """Return how long a run takes, for each of these cells that has stored runs under any tag."""
    # A stale run, which the plan no longer shows, still tells how long the next will take.
    times = {cell: _wall_times(store, cell) or _wall_times(Store(store.root), cell) for cell in cells}
    if new := [planned for planned in plan.cells if times.get(planned.id) == []]:
        for planned, specs in lineages(new, store.specs()):
            times[planned.id] = [
                t for spec in specs[-_MOST_RELATIVES:] for t in _wall_times(store, spec.cell)
            ]
    return {cell: statistics.median(found) for cell, found in times.items() if found}


def _wall_times(store: Store, cell: str) -> list[float]:
    runs = (store.read_run(cell, repeat) for repeat in store.repeats(cell))
    return [run.wall_time for run in runs if run and run.status is Status.OK and run.wall_time]
