"""The result of comparing two sets of runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from trainmark.schema.diagnostic import Diagnostic

_MOST_NAMED = 4


class Verdict(StrEnum):
    """What a comparison says of one cell. The worst news comes first."""

    BROKEN = "broken"
    SLOWER = "slower"
    MISSING = "missing"
    INCONCLUSIVE = "inconclusive"
    FASTER = "faster"
    SAME = "same"


class ExitStatus(IntEnum):
    PASSED = 0
    # Something failed, or became slower.
    FAILED = 1
    # Nothing failed, but a gate could not tell.
    UNTESTED = 2


@dataclass
class Change:
    """One cell, before and after."""

    label: str
    verdict: Verdict = Verdict.INCONCLUSIVE
    # Why it is broken, missing or not tested.
    reason: Diagnostic | None = None
    caveats: list[Diagnostic] = field(default_factory=list)
    old: float | None = None
    new: float | None = None
    unit: str = ""
    repeats: tuple[int, int] = (0, 0)
    # New over old, and the ends of its 90% interval.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    # The smallest slowdown that these repeats would catch four times in five.
    detectable: float | None = None
    # The ids of the old and the new cell, if both have numbers.
    cells: tuple[str, str] | None = None
    # Whether a slowdown may hide here, so that no gate passes. `reason` says why.
    blocks_gate: bool = False
    # Whether one side has no measurement of its own, which `--allow-missing` accepts.
    can_be_dropped: bool = False

    @property
    def is_regression(self) -> bool:
        return self.verdict in (Verdict.BROKEN, Verdict.SLOWER)


class Difference(NamedTuple):
    """A setting or a fact, with the values that it had on each side."""

    name: str
    old: set[str]
    new: set[str]


@dataclass
class Comparison:
    title: str
    metric: str = "throughput"
    threshold: float = 0.05
    changes: list[Change] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    # How many cells only the new side has.
    added_cells: int = 0
    warnings: list[Diagnostic] = field(default_factory=list)
    # Why there are no changes.
    obstacle: Diagnostic | None = None
    # Whether the obstacle may hide a regression.
    blocks_gate: bool = False

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    def untested(self) -> list[Change]:
        """Return the cells of which the gate cannot tell whether they became slower."""
        return [change for change in self.changes if change.blocks_gate]

    def exit_status(self, strict: bool = False, allow_missing: bool = False) -> ExitStatus:
        kept = [change for change in self.changes if not (allow_missing and change.can_be_dropped)]
        doubtful = (Verdict.INCONCLUSIVE, Verdict.MISSING) if strict else ()
        if any(change.is_regression or change.verdict in doubtful for change in kept):
            return ExitStatus.FAILED
        is_untested = self.blocks_gate or any(change.blocks_gate for change in kept)
        return ExitStatus.UNTESTED if is_untested else ExitStatus.PASSED

    def drop_missing(self) -> None:
        """Accept the cells that were not measured on both sides. They keep their rows, and block no gate."""
        for change in self.changes:
            change.blocks_gate &= not change.can_be_dropped

    def count(self, verdict: Verdict) -> int:
        return sum(change.verdict == verdict for change in self.changes)


def first_few(values: Iterable[str]) -> str:
    """List the first values in alphabetical order, and mark that there are more."""
    names = sorted(set(values))
    return ", ".join([*names[:_MOST_NAMED], "…"] if names[_MOST_NAMED:] else names) or "none"
