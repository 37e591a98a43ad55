"""Names a cell by the settings that tell it from the other cells of its benchmark."""

import json
from collections import defaultdict
from collections.abc import Iterable

from trainmark.schema.handover import Entry

# Their values explain themselves.
_BARE = {"model", "dataset", "mode", "strategy", "optimizer", "precision", "command", "task", "environment"}
_LONGEST_VALUE = 48
# The cells of a series differ in these alone.
PLACEMENT = ("workers", "nodes", "workers_per_node")


def by_benchmark(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.benchmark].append(entry)
    return groups


def facets(entry: Entry) -> dict[str, str]:
    """A cell's columns, with each key of a mapping such as model_args on its own."""
    found: dict[str, str] = {}
    for name, text in entry.columns.items():
        value = entry.spec.settings.get(name)
        if isinstance(value, dict):
            found |= {f"{name}.{key}": _plain(each) for key, each in value.items()}
        else:
            found[name] = _plain(value) if isinstance(value, list) else text
    return found


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


def varying_columns(entries: list[Entry]) -> list[str]:
    rows = [facets(entry) for entry in entries]
    names = dict.fromkeys(name for row in rows for name in row)
    return [name for name in names if len({row.get(name, "") for row in rows}) > 1]


def placement(entry: Entry) -> str:
    """Existing logs may tell neither the device nor the workers."""
    settings = entry.spec.settings
    kind = {"gpu": "GPU", "cpu": "CPU worker"}.get(settings.get("device", ""), "worker")
    if "workers" not in settings:
        return str(settings.get("device", "")).upper()
    nodes = f" on {settings['nodes']} nodes" if settings.get("nodes", 1) > 1 else ""
    return f"{settings['workers']} {kind}{'s' * (settings['workers'] > 1)}{nodes}"


def describe(entry: Entry, columns: list[str]) -> str:
    """The cell's values in the given columns, without its device and worker count."""
    words, values = [], facets(entry)
    hidden = {
        *PLACEMENT,
        *({"device"} & entry.spec.settings.keys()),
        *["command"] * ("task" in entry.spec.settings),
    }
    for name in columns:
        value = " ".join(values.get(name, "").split())
        if len(value) > _LONGEST_VALUE:
            value = f"{value[: _LONGEST_VALUE // 2]}…{value[-_LONGEST_VALUE // 2 :]}"
        if value and name not in hidden:
            words.append(named(name, value))
    return ", ".join(words)


def named(facet: str, value: str) -> str:
    return value if facet in _BARE else f"{facet.partition('.')[2] or facet}={value}"


def cell_labels(entries: list[Entry]) -> dict[str, str]:
    """A label for each cell of one benchmark."""
    varying = varying_columns(entries)
    columns = varying if "model" in varying else ["model", *dict.fromkeys(["task", *varying])]
    labels = {
        e.cell: ", ".join(filter(None, [describe(e, columns), placement(e)])) or "logs" for e in entries
    }
    if len(set(labels.values())) < len(labels):
        return {cell: f"{label} ({cell[-6:]})" for cell, label in labels.items()}
    return labels


def series_labels(entries: list[Entry]) -> dict[str, str]:
    """For each cell of one benchmark, a label that leaves out all that follows from its workers."""
    varying = [name for name in varying_columns(entries) if name not in PLACEMENT]

    def label(entry: Entry) -> str:
        follows = "global_batch_size" in entry.spec.settings
        words = describe(entry, [name for name in varying if name != "batch_size" or not follows])
        return (
            f"{words} {entry.spec.settings.get('device', '').upper() if 'device' in varying else ''}".strip()
        )

    return {entry.cell: label(entry) for entry in entries}
