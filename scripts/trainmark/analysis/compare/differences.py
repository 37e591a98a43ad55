"""Finds what differs between the two sides of a comparison, apart from their numbers."""

from collections import defaultdict

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Difference
from trainmark.analysis.compare.matching import CIRCUMSTANCES, Pairs, canonical

_CIRCUMSTANCES = [name for group in CIRCUMSTANCES for name in group]
# Earlier releases did not record these, so their absence is no difference.
_NOT_ALWAYS_RECORDED = ("commit", "dirty", "packages", "input", "code", "variable", "step")


def changed_settings(old: ComparedCell, new: ComparedCell) -> list[str]:
    """Return the settings that differ, other than circumstances such as the tag or the partition.

    A column that only one file has counts once the command has changed.
    """
    differing = [
        name
        for name in old.columns | new.columns
        if name not in _CIRCUMSTANCES
        and canonical(old.columns.get(name, "")) != canonical(new.columns.get(name, ""))
    ]
    return [n for n in differing if "command" in differing or (n in old.columns and n in new.columns)]


def differences(pairs: Pairs) -> list[Difference]:
    old, new = _facts(list(pairs)), _facts(list(pairs.values()))
    kinds = [{name.split(" ")[0] for name in side} for side in (old, new)]
    unknown = set(_NOT_ALWAYS_RECORDED) - (kinds[0] & kinds[1])
    names = [name for name in old | new if name.split(" ")[0] not in unknown]
    changed = {
        name: (old[name], new[name]) for name in names if _normalised(old[name]) != _normalised(new[name])
    }
    for before, after in pairs.items():
        for name in changed_settings(before, after):
            for values, cell in zip(changed.setdefault(name, (set(), set())), (before, after), strict=True):
                values.update(filter(None, [cell.columns.get(name)]))
    return [Difference(name, *sides) for name, sides in changed.items()]


def _facts(cells: list[ComparedCell]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        circumstances = {name: {cell.columns.get(name, "")} - {""} for name in _CIRCUMSTANCES}
        for name, values in (circumstances | cell.facts).items():
            found[name] |= values
    return found


def _normalised(values: set[str]) -> set[str]:
    """Drop the ".0" that a spreadsheet adds, and no other zero, since the versions 2.1 and 2.10 differ."""
    return {value.removesuffix(".0") for value in values}
