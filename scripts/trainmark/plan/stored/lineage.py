"""Finds the stored cells that have the settings of a planned one, under any tag and software."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from trainmark.config.tags import without_shared_ending
from trainmark.schema.plan import PlannedCell
from trainmark.schema.spec import Spec
from trainmark.store.migrations import comparable_form
from trainmark.system.file_contents import digest
from trainmark.workloads import workload_of


def kind_of(spec: Spec) -> str:
    """Return a key of the settings and our method's revision, across which a difference would say nothing."""
    return digest([settings_key(spec), spec.revision])


def lineages(
    cells: list[PlannedCell], stored: list[Spec], kind_of: Callable[[Spec], str] = kind_of
) -> Iterator[tuple[PlannedCell, list[Spec]]]:
    """Yield each planned cell with its stored ones. Within a benchmark, a stored cell belongs to only one."""
    specs, siblings = defaultdict(list), defaultdict(list)
    for spec in stored:
        specs[kind_of(spec)].append(spec)
    for planned in cells:
        if workload_of(planned).starts_runs:
            siblings[planned.benchmark, kind_of(planned.spec)].append(planned)
    for (_, kind), group in siblings.items():
        owned, tags = defaultdict(list), own_tags(group)
        for spec in specs[kind]:
            owned[_owner(spec, tags)].append(spec)
        yield from ((planned, owned[planned.id]) for planned in group)


def at_any_size(spec: Spec) -> Spec:
    return replace(spec, settings=replace(spec.settings, batch_size=0))


def search_key(spec: Spec) -> str:
    """Return what the probes of a search share with its result, which has another size and length."""
    settings = replace(workload_of(at_any_size(spec)).shortened(), seconds=0, steps=0, warmup=0)
    return settings_key(replace(spec, settings=settings))


def settings_key(spec: Spec) -> str:
    return digest(comparable_form(replace(spec.settings, tag="", paired=False)))


def own_tags(siblings: list[PlannedCell]) -> dict[str, str]:
    """Return each cell's tag without that of the run, for cells that differ in their tags alone.

    The plan of an earlier release does not say, so there the words that end them all are taken for the run's.
    """
    guesses = without_shared_ending(planned.spec.settings.tag for planned in siblings)
    return {
        planned.id: guess if planned.spec.own_tag is None else planned.spec.own_tag
        for planned, guess in zip(siblings, guesses, strict=True)
    }


def _owner(stored: Spec, tags: dict[str, str]) -> str:
    """Return the id of the planned cell whose history this is, if any. `tags` has each one's own tag."""
    if stored.cell in tags:
        return stored.cell
    if len(tags) == 1:  # a tag that is no axis, such as a driver's version, tells its results apart
        return next(iter(tags))
    if stored.own_tag is not None:
        return next((cell for cell, tag in tags.items() if tag == stored.own_tag), "")
    matching = [
        cell for cell, tag in tags.items() if f"{stored.settings.tag} ".startswith(f"{tag} ".lstrip())
    ]
    return max(matching, key=lambda cell: len(tags[cell]), default="")
