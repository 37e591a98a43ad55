"""Searches a history for the first slow commit, with measurements that may be wrong or impossible.

A loss is the logarithm of how many times as long the same work takes, so that losses add up.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Protocol

# Stands for the working tree as it is, which counts as a child of HEAD.
WORKING_TREE = "."
# Few rounds steer the search, since its answer is tested afterwards. A doubted commit gets more.
_ROUNDS_TO_STEER = 2
_ROUNDS_TO_RECHECK = 5
_MOST_ROUNDS_TO_CONFIRM = 12
# Each test of a suspect is another chance of a false alarm.
_MOST_SUSPECTS = 5
# A commit that holds this share of the whole loss explains it.
MOST_OF_THE_LOSS = 0.75


class Loss(NamedTuple):
    """What one commit has lost against another, with its interval."""

    value: float
    low: float | None = None
    high: float | None = None
    # Whether a test with error control found it slower.
    is_significant: bool = False


class OutOfTime(Exception):
    """The budget has ended."""


# Measures two commits in fresh runs, given the older, the newer, the most rounds, and the least loss that
# matters. It returns None if they cannot be compared, and may raise OutOfTime.
Measure = Callable[[str, str, int, float], Loss | None]


class History(Protocol):
    def path(self, start: str, end: str) -> list[str]:
        """Return a line of commits from an ancestor to its descendant, each a parent of the next."""

    def parents(self, commit: str) -> list[str]: ...

    def merge_base(self, one: str, other: str) -> str | None: ...


class Outcome(StrEnum):
    FOUND = "found"
    # Each of these leaves a range of commits.
    HIDDEN_BY_BROKEN_COMMITS = "hidden_by_broken_commits"
    OUT_OF_TIME = "out_of_time"
    NOT_CONFIRMED = "not_confirmed"
    SPREAD = "spread"
    # The new side is not slower than the commit at which the two sides parted.
    NOT_IN_NEW_COMMITS = "not_in_new_commits"
    NO_SLOWDOWN = "no_slowdown"


@dataclass
class Bisection:
    outcome: Outcome
    # The commits that may be the first slow one, oldest first, and the commit before them.
    suspects: list[str] = field(default_factory=list)
    before: str = ""
    # Of the last suspect against `before`, from runs that played no part in choosing it.
    loss: Loss | None = None
    # The merge that brought the suspects in, if they are on its branch.
    merge: str = ""
    # The commits that could not be measured.
    skipped: list[str] = field(default_factory=list)

    @property
    def first_slow_commit(self) -> str | None:
        return self.suspects[0] if self.outcome is Outcome.FOUND else None


def bisect(
    history: History, measure: Measure, old: str, new: str, loss: float, threshold: float
) -> Bisection:
    """Find the first commit that makes `new` slower than `old`, which it is by `loss`."""
    if old == new:  # the verdict was a false alarm
        return Bisection(Outcome.NO_SLOWDOWN)
    search = _Search(history, measure, threshold)
    return (
        search.along(old, new, loss) if history.merge_base(old, new) == old else search.branch(old, new, loss)
    )


@dataclass
class _Search:
    """The search in a history with merges, as searches along single lines."""

    history: History
    measure: Measure
    threshold: float

    def along(self, start: str, end: str, loss: float) -> Bisection:
        """Search from an ancestor to its slower descendant, and then in the branch of a slow merge."""
        found = _Line(self.history.path(start, end), self.measure, loss, self.threshold).search()
        if not (found.first_slow_commit and found.loss):
            return found
        for tip in self.history.parents(merge := found.first_slow_commit):
            if tip == found.before:
                continue
            inner = self.branch(found.before, tip, found.loss.value)
            # If no branch is slow by itself, the merge is the answer.
            if inner.outcome is not Outcome.NOT_IN_NEW_COMMITS:
                return replace(inner, merge=merge, skipped=found.skipped + inner.skipped)
        return found

    def branch(self, trunk: str, tip: str, loss: float) -> Bisection:
        """Search the commits that `tip` has and `trunk` lacks, if they are slow by themselves.

        They are held against the commit at which they set out, since the trunk may have gained speed since.
        """
        start = self.history.merge_base(trunk, tip)
        if start is None or start == tip:
            return Bisection(Outcome.NOT_IN_NEW_COMMITS, before=tip)
        whole = Bisection(Outcome.NOT_CONFIRMED, self.history.path(start, tip)[1:], start)
        try:
            own = self.measure(
                start, tip, _MOST_ROUNDS_TO_CONFIRM, min(self.threshold, MOST_OF_THE_LOSS * loss)
            )
        except OutOfTime:
            return replace(whole, outcome=Outcome.OUT_OF_TIME)
        if own is None:
            return replace(whole, outcome=Outcome.HIDDEN_BY_BROKEN_COMMITS)
        if own.is_significant:
            return self.along(start, tip, own.value)
        return Bisection(Outcome.NOT_IN_NEW_COMMITS, before=start) if _holds_little(own, loss) else whole


def _holds_little(part: Loss | None, whole: float) -> bool:
    return part is not None and part.high is not None and part.high < MOST_OF_THE_LOSS * whole


@dataclass
class _Line:
    """The search along one line of commits, of which the last has lost `total` against the first."""

    path: list[str]
    measure: Measure
    total: float
    threshold: float
    # What each measured position has lost against the first commit, or None if it does not run.
    _losses: dict[int, float | None] = field(default_factory=dict)
    # The positions between which the measurements so far place the slowdown.
    _bounds: tuple[int, int] = (0, 0)

    def search(self) -> Bisection:
        last = len(self.path) - 1
        self._losses, self._bounds = {0: 0.0, last: self.total}, (0, last)
        try:
            found = self._search_at(min(self.threshold, self.total / 2))
        except OutOfTime:
            return self._result(Outcome.OUT_OF_TIME, *self._bounds)
        if found.outcome is Outcome.SPREAD and self.total / 2 > self.threshold:
            # Small losses may have added up ahead of one commit that holds most of it.
            with suppress(OutOfTime):
                return second if (second := self._search_at(self.total / 2)).loss else found
        return found

    def _search_at(self, cut: float) -> Bisection:
        """Find where the loss first passes `cut`. If fresh runs do not bear that out, go back."""
        doubted, is_spread = set(), False
        for _ in range(_MOST_SUSPECTS):
            fast, slow = self._narrow(cut)
            least = min(self.threshold, MOST_OF_THE_LOSS * self.total)
            loss = self.measure(self.path[fast], self.path[slow], _MOST_ROUNDS_TO_CONFIRM, least)
            if loss and loss.is_significant and loss.value >= least:
                outcome = Outcome.FOUND if slow == fast + 1 else Outcome.HIDDEN_BY_BROKEN_COMMITS
                return self._result(outcome, fast, slow, loss)
            self._bounds = 0, len(self.path) - 1
            if (fast, slow) in doubted:
                # Twice the loss passed the cut here, and twice this step held little of it.
                is_spread |= _holds_little(loss, self.total)
                break
            doubted.add((fast, slow))
            for position in sorted({fast, slow} - {0}):
                is_spread |= self._is_partway(self._measure(position, _ROUNDS_TO_RECHECK, cut))
        return self._result(Outcome.SPREAD if is_spread else Outcome.NOT_CONFIRMED, *self._bounds)

    def _is_partway(self, loss: Loss | None) -> bool:
        """Tell whether a commit has clearly lost a part of the whole, and clearly not most of it."""
        has_some = (
            loss is not None and loss.low is not None and loss.low > (1 - MOST_OF_THE_LOSS) * self.total
        )
        return has_some and _holds_little(loss, self.total)

    def _narrow(self, cut: float) -> tuple[int, int]:
        """Return a fast position and a later slow one, between which no commit runs."""
        while True:
            known = {position: loss for position, loss in self._losses.items() if loss is not None}
            slow = min((each for each, loss in known.items() if loss > cut), default=len(self.path) - 1)
            fast = max(each for each in known if each < slow)
            self._bounds = fast, slow
            if not (untried := [each for each in range(fast + 1, slow) if each not in self._losses]):
                return fast, slow
            self._measure(untried[(len(untried) - 1) // 2], _ROUNDS_TO_STEER, cut)

    def _measure(self, position: int, rounds: int, cut: float) -> Loss | None:
        loss = self.measure(self.path[0], self.path[position], rounds, cut)
        self._losses[position] = loss.value if loss else None
        return loss

    def _result(self, outcome: Outcome, fast: int, slow: int, loss: Loss | None = None) -> Bisection:
        skipped = [self.path[position] for position, each in sorted(self._losses.items()) if each is None]
        return Bisection(outcome, self.path[fast + 1 : slow + 1], self.path[fast], loss, skipped=skipped)
