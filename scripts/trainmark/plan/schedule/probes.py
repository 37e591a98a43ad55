"""The cells of a search for the largest batch size, and what a config must not ask of one."""

from dataclasses import replace

from trainmark.config.source import ConfigProblem, Place
from trainmark.plan import identity
from trainmark.plan.grid import SEARCH
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import Settings
from trainmark.schema.settings_data import to_stored
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.cell_label import id_without_secrets
from trainmark.system.file_contents import digest
from trainmark.workloads import workload_of
from trainmark.workloads.interface import Point


def check_searches(grid: list[tuple[Point, Settings]], place: Place) -> None:
    here, sizes = (*place, "batch_size"), dict[str, set[object]]()
    for point, settings in grid if any(SEARCH in point for point, _ in grid) else ():
        if SEARCH in point and not workload_of(settings).takes_batch_size:
            raise ConfigProblem(here, "the size would not reach the program. Use {batch_size} in the command")
        others = sizes.setdefault(digest(to_stored(replace(settings, batch_size=1, paired=False))), set())
        others.add(point.get(SEARCH))
        if len(others) > 1:
            raise ConfigProblem(here, "a search takes the place of other sizes. Give each a benchmark")


def at_size(searching: PlannedCell, size: int, is_short: bool) -> PlannedCell:
    """Return the cell that tries this batch size. For such a cell, running out of memory is a result."""
    spec = searching.spec
    settings = replace(workload_of(spec).shortened() if is_short else spec.settings, batch_size=size)
    made = identity.make_spec(settings, spec.inputs)
    return replace(
        searching,
        spec=replace(spec, cell=made.cell, settings=made.settings, expect=sorted({*spec.expect, Status.OOM})),
        columns=searching.columns | {"batch_size": str(size)},
    )


def stored_probes(searching: PlannedCell, store: Store) -> set[str]:
    """Return the ids of all stored cells that this search could have tried."""
    assert searching.search
    specs = store.specs()
    sizes = {spec.settings.batch_size for spec in specs}
    in_range = (size for size in sizes if searching.search.low <= size <= searching.search.high)
    possible = {at_size(searching, size, is_short).id for size in in_range for is_short in (True, False)}
    return possible & set(map(id_without_secrets, specs))
