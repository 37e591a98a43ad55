"""Names a cell by the settings that tell it from the other cells of its benchmark."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol, TypeVar

from trainmark.messages.errors import counted
from trainmark.schema.columns import MACHINE
from trainmark.schema.plan import PlannedCell
from trainmark.schema.settings_data import to_stored
from trainmark.workloads import workload_of

# The values of these columns explain themselves, so a label shows them without the name.
_BARE = {
    "framework",
    "model",
    "dataset",
    "mode",
    "strategy",
    "optimizer",
    "precision",
    "command",
    "task",
    "environment",
}
_LONGEST_VALUE = 160
# How a param without a value is shown, such as the off of an on/off flag.
EMPTY = "(empty)"
# The cells of a series differ in these alone.
PLACEMENT = ("workers", "nodes", "workers_per_node")


class _OfABenchmark(Protocol):
    @property
    def benchmark(self) -> str: ...


Item = TypeVar("Item", bound=_OfABenchmark)


def by_benchmark(items: Iterable[Item]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.benchmark].append(item)
    return groups


def facets(planned: PlannedCell) -> dict[str, str]:
    """Return a cell's columns, with each key of a mapping such as model_args on its own."""
    settings, found = planned.spec.settings, dict[str, str]()
    empty = {
        f"param_{name}" if f"param_{name}" in planned.columns else name
        for name, value in settings.params.items()
        if not value
    }
    for name, text in planned.columns.items():
        if not text:
            found[name] = EMPTY if name in empty else ""
        elif isinstance(getattr(settings, name, ""), str | int | float):
            found[name] = text
        elif isinstance(value := to_stored(settings).get(name, text), dict):
            found |= {f"{name}.{key}": _plain(each) for key, each in value.items()}
        else:
            found[name] = _plain(value)
    if planned.label:
        found.pop("label", None)
    return found


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


def varying_columns(cells: list[PlannedCell]) -> list[str]:
    rows = [facets(planned) for planned in cells]
    # Mode and strategy follow from the framework, and a label is scanned for its model.
    names = dict.fromkeys(["framework", "model", *(name for row in rows for name in row)])
    return [name for name in names if len({row.get(name, "") for row in rows}) > 1]


def placement(planned: PlannedCell) -> str:
    """Return a text such as "4 GPUs on 2 nodes". Existing logs may tell neither device nor workers."""
    settings = planned.spec.settings
    kind = {"gpu": "GPU", "cpu": "CPU worker"}.get(settings.device, "worker")
    if settings.shell_folder:  # the command chooses for itself
        return ""
    if not settings.workers:
        return str(settings.device).upper()
    nodes = f" on {settings.nodes} nodes" if settings.nodes > 1 else ""
    return f"{counted(settings.workers, kind)}{nodes}"


def describe(planned: PlannedCell, columns: list[str]) -> str:
    """Return the cell's values in the given columns, without its device and worker count."""
    words, values = [], facets(planned)
    hidden = {*PLACEMENT, "device"} if planned.spec.settings.device else set(PLACEMENT)
    hidden.update(workload_of(planned).derived_columns)
    for name in columns:
        value = " ".join(values.get(name, "").split())
        if len(value) > _LONGEST_VALUE:
            value = f"{value[: _LONGEST_VALUE // 2]}…{value[-_LONGEST_VALUE // 2 :]}"
        if value and name not in hidden:
            words.append(named(name, value))
    return ", ".join(words)


def named(facet: str, value: str) -> str:
    return value if facet in _BARE and value != EMPTY else f"{facet.partition('.')[2] or facet}={value}"


def cell_labels(cells: list[PlannedCell], without: str = "") -> dict[str, str]:
    """Return a label for each cell of one benchmark. `without` is a column to leave out."""
    labels = {}
    for group, varying in _alike(cells):
        columns = (
            varying if "model" in varying or group[0].label else ["model", *dict.fromkeys(["task", *varying])]
        )
        columns = [name for name in columns if name != without]
        for planned in group:
            words = filter(None, [planned.label, describe(planned, columns), placement(planned)])
            labels[planned.id] = ", ".join(words) or "logs"
    if len(set(labels.values())) < len(labels):
        return {cell: f"{label} ({cell[-6:]})" for cell, label in labels.items()}
    return labels


def series_labels(cells: list[PlannedCell], without: Collection[str] = ()) -> dict[str, str]:
    """Return, for each cell of one benchmark, a label that leaves out all that follows from its workers."""
    labels, shows_device = {}, "device" in varying_columns(cells)
    for group, varying in _alike(cells):
        for planned in group:
            settings = planned.spec.settings
            follow = (*PLACEMENT, "batch_size") if settings.global_batch_size else PLACEMENT
            columns = [name for name in varying if name not in follow and name not in without]
            words = filter(None, [planned.label, describe(planned, columns)])
            labels[planned.id] = (
                f"{', '.join(words)} {settings.device.upper() if shows_device else ''}".strip()
            )
    return labels


def axes(cells: list[PlannedCell]) -> dict[str, list[str]]:
    """Return the columns that tell a benchmark's cells apart, with each cell's value. Workers come last."""
    rows = [facets(planned) | ({"label": planned.label} if planned.label else {}) for planned in cells]
    telling = [name for _, varying in _alike(cells) for name in varying if name not in PLACEMENT]
    names = dict.fromkeys([MACHINE, "label", "model", *telling, "device", "nodes", "workers"])
    derived = {name for planned in cells for name in workload_of(planned).derived_columns}
    columns = {name: [row.get(name, "") for row in rows] for name in names if name not in derived}
    return {name: values for name, values in columns.items() if len(set(values)) > 1}


def _alike(cells: list[PlannedCell]) -> Iterator[tuple[list[PlannedCell], list[str]]]:
    """Yield the cells of each label and kind, with the columns that tell them apart, and from other kinds."""
    groups = defaultdict(list)
    for planned in cells:
        groups[planned.label, workload_of(planned).marker].append(planned)
    for (label, key), group in groups.items():
        kind = [] if label or len(groups) == 1 else [key]
        yield group, list(dict.fromkeys([*kind, *varying_columns(group)]))
