"""The cells of a search for the largest batch size, and what a config must not ask of one."""

from dataclasses import replace

from trainmark.config.source import ConfigProblem, Place
from trainmark.plan import identity
from trainmark.plan.grid import SEARCH, Point
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings import Settings, TrainingSettings, to_stored
from trainmark.store import Store
from trainmark.store.cell_label import id_without_secrets
from trainmark.system import placeholders
from trainmark.system.file_contents import digest

# An optimizer makes its state in the first step, so memory peaks in the second.
_WARMUP_STEPS, _SECONDS = 3, 1.0


def check_searches(grid: list[tuple[Point, Settings]], place: Place) -> None:
    here, sizes = (*place, "batch_size"), dict[str, set[object]]()
    for point, settings in grid if any(SEARCH in point for point, _ in grid) else ():
        is_passed_on = isinstance(settings, TrainingSettings) or "batch_size" in placeholders.used_by(
            settings
        )
        if SEARCH in point and not is_passed_on:
            raise ConfigProblem(here, "the size would not reach the program. Use {batch_size} in the command")
        others = sizes.setdefault(digest(to_stored(replace(settings, batch_size=1, paired=False))), set())
        others.add(point.get(SEARCH))
        if len(others) > 1:
            raise ConfigProblem(here, "a search takes the place of other sizes. Give each a benchmark")


def at_size(searching: PlannedCell, size: int, is_short: bool) -> PlannedCell:
    """To run out of memory is a result for it."""
    spec = searching.spec
    settings = replace(_shortened(spec.settings) if is_short else spec.settings, batch_size=size)
    made = identity.make_spec(settings, spec.inputs)
    return replace(
        searching,
        spec=replace(spec, cell=made.cell, settings=made.settings, expect=sorted({*spec.expect, "oom"})),
        columns=searching.columns | {"batch_size": str(size)},
    )


def _shortened(settings: Settings) -> Settings:
    """A command without `trainmark.timed` decides for itself how long it runs."""
    if isinstance(settings, TrainingSettings):
        seconds = min(settings.seconds or _SECONDS, _SECONDS)
        timed = replace(settings, seconds=seconds, steps=0, epochs=0, warmup=_WARMUP_STEPS)
        return replace(timed, target={}, profile="", faults=[])
    if settings.seconds > _SECONDS:
        return replace(settings, seconds=_SECONDS, warmup=_WARMUP_STEPS)
    return settings


def stored_probes(searching: PlannedCell, store: Store) -> set[str]:
    """The ids of all stored cells that this search could come by."""
    assert searching.search
    specs = store.specs()
    sizes = {spec.settings.batch_size for spec in specs}
    in_range = (size for size in sizes if searching.search.low <= size <= searching.search.high)
    possible = {at_size(searching, size, is_short).id for size in in_range for is_short in (True, False)}
    return possible & set(map(id_without_secrets, specs))
