"""Names a cell by the settings that tell it from the other cells of its benchmark."""

from collections import defaultdict
from collections.abc import Iterable

from trainmark.common.handover import Entry

# Their values explain themselves.
_BARE = {"model", "dataset", "mode", "strategy", "optimizer", "precision", "command"}
_LONGEST_VALUE = 48


def by_benchmark(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.benchmark].append(entry)
    return groups


def varying_columns(entries: list[Entry]) -> list[str]:
    names = dict.fromkeys(name for entry in entries for name in entry.columns)
    return [name for name in names if len({entry.columns.get(name, "") for entry in entries}) > 1]


def placement(entry: Entry) -> str:
    workers = entry.spec.settings["workers"]
    kind = "GPU" if entry.spec.settings["device"] == "gpu" else "CPU worker"
    return f"{workers} {kind}{'s' * (workers > 1)}"


def describe(entry: Entry, columns: list[str]) -> str:
    """The cell's values in the given columns, without its device and worker count."""
    words = []
    for name in columns:
        value = " ".join(entry.columns.get(name, "").split())
        if len(value) > _LONGEST_VALUE:
            value = f"{value[: _LONGEST_VALUE // 2]}…{value[-_LONGEST_VALUE // 2 :]}"
        if value and name not in ("device", "workers"):
            words.append(value if name in _BARE else f"{name}={value}")
    return ", ".join(words)


def cell_labels(entries: list[Entry]) -> dict[str, str]:
    """A label for each cell of one benchmark."""
    varying = varying_columns(entries)
    columns = varying if "model" in varying else ["model", *varying]
    labels = {e.cell: ", ".join(filter(None, [describe(e, columns), placement(e)])) for e in entries}
    if len(set(labels.values())) < len(labels):
        return {cell: f"{label} ({cell[-6:]})" for cell, label in labels.items()}
    return labels
