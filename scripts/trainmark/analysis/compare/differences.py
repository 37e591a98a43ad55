"""Finds what differs between the two sides of a comparison, apart from their numbers."""

from collections import defaultdict

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Difference
from trainmark.analysis.compare.matching import CIRCUMSTANCES, Pairs, canonical
from trainmark.schema.packages import HASH_FACT

_CIRCUMSTANCES = [name for group in CIRCUMSTANCES for name in group]
# Earlier releases did not record these, so their absence is no difference.
_NOT_ALWAYS_RECORDED = ("commit", "dirty", "input", "code", "variable", "step")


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
    for side in (old, new):
        side.pop(HASH_FACT, None)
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
    # A framework is a fact of its own, and a package too.
    packages = [each for each in _changed_packages(pairs) if each.name not in changed]
    return [*(Difference(name, *sides) for name, sides in changed.items()), *packages]


def _changed_packages(pairs: Pairs) -> list[Difference]:
    """Return each package whose versions differ in a pair. An added or removed one has none on a side."""
    lists: dict[str, dict[str, str]] = {}
    for cell in (*list(pairs)[:1], *list(pairs.values())[:1]):  # the cells of a side share theirs
        lists |= cell.package_lists
    changed: dict[str, Difference] = {}
    hashes = {tuple(frozenset(cell.facts.get(HASH_FACT, ())) for cell in pair) for pair in pairs.items()}
    for old, new in (each for each in hashes if all(each) and each[0] != each[1]):
        if not old | new <= lists.keys():  # earlier releases wrote only the hash
            changed[HASH_FACT] = Difference(
                HASH_FACT, {"one set"}, {"another (one table does not list them)"}
            )
            continue
        for name in {name for each in old | new for name in lists[each]}:
            before, after = (_versions(name, [lists[each] for each in side]) for side in (old, new))
            if before != after:
                found = changed.setdefault(name, Difference(name, set(), set()))
                found.old.update(before)
                found.new.update(after)
    return [changed[name] for name in sorted(changed)]


def _versions(package: str, lists: list[dict[str, str]]) -> set[str]:
    """A run that could see two installations of a package has both versions."""
    return {version for each in lists if package in each for version in each[package].split(" and ")}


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
