"""How two sets of results compare."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from trainmark.schema.diagnostic import Diagnostic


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
    verdict: str = Verdict.INCONCLUSIVE
    remark: str = ""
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
    # Whether a slowdown may hide here, so that no gate passes. The remark says why.
    blocks_gate: bool = False
    remedy: str = ""
    # Whether one side has no measurement of its own, which `--allow-missing` accepts.
    can_be_dropped: bool = False
    reason: Diagnostic | None = None

    @property
    def is_regression(self) -> bool:
        return self.verdict in ("broken", "slower")


@dataclass
class Comparison:
    title: str
    metric: str = "throughput"
    threshold: float = 0.05
    changes: list[Change] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why there are no changes.
    obstacle: str = ""
    # Whether the obstacle may hide a regression.
    blocks_gate: bool = False

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    def untested(self) -> list[Change]:
        """Return the cells of which the gate cannot tell whether they became slower."""
        return [change for change in self.changes if change.blocks_gate]

    def exit_status(self, strict: bool = False, allow_missing: bool = False) -> int:
        """Return 0 if all was tested and no slowdown found, 1 if one was, and 2 if it could not tell."""
        failing = ("broken", "slower", *(("inconclusive", "missing") if strict else ()))
        kept = [change for change in self.changes if not (allow_missing and change.can_be_dropped)]
        if any(change.verdict in failing for change in kept):
            return 1
        return 2 if self.blocks_gate or any(change.blocks_gate for change in kept) else 0

    def drop_missing(self) -> None:
        """Accept the cells that were not measured on both sides. They keep their rows, and block no gate."""
        for change in self.changes:
            change.blocks_gate &= not change.can_be_dropped

    def count(self, *verdicts: str) -> int:
        return sum(change.verdict in verdicts for change in self.changes)
