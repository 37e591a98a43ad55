"""Finds what else differs between two results of a history."""

from typing import NamedTuple

from trainmark.extract.result import PastResult

_FIRST_FACTS = ("commit", "driver", "host")


class ChangedFact(NamedTuple):
    """A value is empty where the result did not have the fact, or the package."""

    name: str
    old: str
    new: str


def changed_facts(before: PastResult, after: PastResult) -> list[ChangedFact]:
    """Return the likeliest causes first: the commit, the machine, and then the packages."""
    old, new = before.facts, after.facts
    # A run that fails may end before it has read its files, or before its machine is known.
    failed = [each for each in (before, after) if each.has_failed]
    unknown = {name for each in failed for name in old | new if not each.facts.get(name)}
    names = [*_FIRST_FACTS, *after.software]
    if before.packages and after.packages:  # earlier releases did not record them
        old, new = (each.packages | each.facts for each in (before, after))
    return [
        ChangedFact(name, old.get(name, ""), new.get(name, ""))
        for name in dict.fromkeys([*names, *new, *old])
        if old.get(name, "") != new.get(name, "") and name not in unknown
    ]
