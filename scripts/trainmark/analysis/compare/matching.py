"""Finds each old cell's partner among the new cells of a comparison."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.config.tags import without_shared_ending

# From each old cell to its new one.
Pairs = dict[ComparedCell, ComparedCell]

# What says which kind of cell it is, and so is compared even if one file has no such column.
_KIND = ("model", "command", "task")
# Cells that differ in these do different work, and are never partners.
_WORK = ("model", "dataset", "task")
_PROGRAM = re.compile(r"(?<= -m )\S+|\S+\.(py|sh)\b")
# Ignored in this order, each only by the cells that found no partner before.
CIRCUMSTANCES = (
    ("label",),
    ("tag",),
    ("environment", "setup", "data_path"),
    ("partition", "constraint", "nodelist", "gpu_type"),
    ("nodes", "workers_per_node"),
)


def match_by_settings(old: list[ComparedCell], new: list[ComparedCell]) -> Pairs:
    """Pair the cells that have the same settings, apart from their circumstances."""
    compared = {*_KIND, *(old[0].columns.keys() & new[0].columns.keys())}
    pairs: Pairs = {}
    for ignored in ((), *CIRCUMSTANCES):
        compared -= set(ignored)
        for by_name in (True, False):
            # As typed first, since the params 1.1 and 1.10 may be two cells.
            for spelling in (str, canonical):
                key = partial(_settings_key, sorted(compared), by_name, spelling)
                pairs |= _unique_pairs(old, new, pairs, key)
    return pairs


def match_by_axes(old: list[ComparedCell], new: list[ComparedCell], found: Pairs) -> Pairs:
    """Pair the cells that are left, where they have the same place in the grid of the same benchmark."""
    old_axes, new_axes = axes_of(old), axes_of(new)
    old_words, new_words = (
        {(c.benchmark, w) for c in side for w in _command(c).split()} for side in (old, new)
    )
    shared = old_words & new_words

    def place(with_flags: bool, cell: ComparedCell) -> object:
        names = sorted({*_WORK, *old_axes[cell.benchmark], *new_axes[cell.benchmark]})
        values: dict[str, object] = {name: canonical(cell.columns.get(name, "")) for name in names}
        if "command" in values:  # an axis of commands: each is known by its program, then by its old flags
            program = _PROGRAM.search(command := _command(cell))
            flags = [word for word in command.split() if with_flags and (cell.benchmark, word) in shared]
            values["command"] = program[0] if program else command.partition(" -")[0], *flags
        return cell.benchmark, *values.values()

    pairs = _unique_pairs(old, new, found, partial(place, False))
    return pairs | _unique_pairs(old, new, found | pairs, partial(place, True))


def _command(cell: ComparedCell) -> str:
    return cell.columns.get("command", "")


def axes_of(cells: list[ComparedCell]) -> dict[str, list[str]]:
    """Return the settings that vary among the cells of each benchmark."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cell in cells:
        for name, text in cell.columns.items():
            values[cell.benchmark, name].add(text)
    axes = defaultdict(list)
    for (benchmark, name), texts in values.items():
        if len(texts) > 1 and name != "workers_per_node":
            axes[benchmark].append(name)
    return axes


def canonical(text: str) -> str:
    """Return one spelling for all that a spreadsheet makes of a value: 1e-4, 1.00E-04, 0,0001; TRUE."""
    text = text.strip()
    try:
        return repr(float(text.replace(",", ".")))
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def _settings_key(
    names: Collection[str], by_name: bool, spelling: Callable[[str], str], cell: ComparedCell
) -> object:
    # Logs have no model or command to be known by, only their benchmark.
    named = by_name or not any(cell.columns.get(name) for name in _KIND)
    return named and cell.benchmark, *(spelling(cell.columns.get(name, "")) for name in names)


def _unique_pairs(
    old: list[ComparedCell], new: list[ComparedCell], found: Pairs, key: Callable[[ComparedCell], object]
) -> Pairs:
    """Pair the unmatched cells that are alone with their key on each side, or that only a tag tells apart."""
    taken = {*found, *found.values()}
    groups: dict[object, tuple[list[ComparedCell], list[ComparedCell]]] = defaultdict(lambda: ([], []))
    for side, cells in enumerate((old, new)):
        for cell in cells:
            if cell not in taken:
                groups[key(cell)][side].append(cell)
    pairs = {olds[0]: news[0] for olds, news in groups.values() if len(olds) == len(news) == 1}
    for olds, news in groups.values():
        before, after = _by_own_tag(olds), _by_own_tag(news)
        pairs |= {cell: after[tag] for tag, cell in before.items() if tag in after}
    return pairs


def _by_own_tag(cells: list[ComparedCell]) -> dict[str, ComparedCell]:
    """Key the cells of an axis of tags by their own tag, without that of the run. Others give nothing."""
    own = without_shared_ending(cell.columns.get("tag", "") for cell in cells)
    return dict(zip(own, cells, strict=True)) if len(set(own)) == len(cells) > 1 else {}
