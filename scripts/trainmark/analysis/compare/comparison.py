"""The result of comparing two sets of runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, NamedTuple

from trainmark.schema.diagnostic import Diagnostic

if TYPE_CHECKING:  # pandas would slow down the start of every command
    from trainmark.analysis.compare.compared_cells import ComparedCell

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
    # What its values are of. Timed commands each have the rate that fits both of their sides.
    metric: str = ""
    # The 95% interval of the new value, and the work in a step of the new side.
    new_interval: tuple[float | None, float | None] = (None, None)
    samples_per_step: float | None = None
    tokens_per_step: float | None = None
    repeats: tuple[int, int] = (0, 0)
    # New over old, and the ends of its 90% interval.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    # The smallest slowdown that these repeats would catch four times in five.
    detectable: float | None = None
    # The ids of the old and the new cell, if both have numbers.
    cells: tuple[str, str] | None = None
    # The old and the new cell with their runs, as far as there are any.
    sides: "tuple[ComparedCell | None, ComparedCell | None]" = field(default=(None, None), repr=False)
    # For a regression, what differs between these two cells alone.
    differences: "list[Difference]" = field(default_factory=list)
    # Whether a slowdown may hide here, so that no gate passes. `reason` says why.
    blocks_gate: bool = False
    # Whether one side has no measurement of its own, which `--allow-missing` accepts.
    can_be_dropped: bool = False
    # Whether further runs of the same kind would leave it as it is, although it is inconclusive.
    is_final: bool = False

    @property
    def is_regression(self) -> bool:
        return self.verdict in (Verdict.BROKEN, Verdict.SLOWER)

    def exit_status(self, strict: bool = False, allow_missing: bool = False) -> ExitStatus:
        if allow_missing and self.can_be_dropped:
            return ExitStatus.PASSED
        if self.is_regression or (strict and self.verdict in (Verdict.INCONCLUSIVE, Verdict.MISSING)):
            return ExitStatus.FAILED
        return ExitStatus.UNTESTED if self.blocks_gate else ExitStatus.PASSED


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
        statuses = [change.exit_status(strict, allow_missing) for change in self.changes]
        return worst_status([*statuses, ExitStatus.UNTESTED] if self.blocks_gate else statuses)

    def drop_missing(self) -> None:
        """Accept the cells that were not measured on both sides. They keep their rows, and block no gate."""
        for change in self.changes:
            change.blocks_gate &= not change.can_be_dropped

    def count(self, verdict: Verdict) -> int:
        return sum(change.verdict == verdict for change in self.changes)


def worst_status(statuses: Iterable[ExitStatus]) -> ExitStatus:
    """Return the status that a command gives for all of these together. A failure goes before a doubt."""
    found = set(statuses)
    return ExitStatus.FAILED if ExitStatus.FAILED in found else max(found, default=ExitStatus.PASSED)


def first_few(values: Iterable[str]) -> str:
    """List the first values in alphabetical order, and mark that there are more."""
    names = sorted(set(values))
    return ", ".join([*names[:_MOST_NAMED], "…"] if names[_MOST_NAMED:] else names) or "none"
