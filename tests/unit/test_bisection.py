"""The search for the first slow commit, in simulated histories. Losses are logarithms of ratios of times."""

import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from trainmark.analysis.compare.bisection import Loss, Outcome, OutOfTime, bisect
from trainmark.analysis.compare.comparison import Verdict
from trainmark.analysis.compare.gate import Samples, judge
from trainmark.analysis.stats.paired import paired_ratio


class Repository:
    """Each commit has the losses of all its ancestors. Rounds are judged as `ab` judges them."""

    def __init__(self, lines, losses, broken=(), noise=0.001, seed=0, calls=math.inf, lies=None):
        self._parents = {commit: [] for line in lines for commit in line}
        for line in lines:
            for parent, child in pairwise(line):
                self._parents[child].append(parent)
        self.losses, self.broken, self.noise, self.calls = losses, set(broken), noise, calls
        # What the first measurement of a commit shows, in the place of the truth.
        self.lies, self.random = dict(lies or {}), random.Random(seed)

    def parents(self, commit):
        return self._parents[commit]

    def ancestors(self, commit):
        return {commit}.union(*map(self.ancestors, self._parents[commit]))

    def merge_base(self, one, other):
        shared = self.ancestors(one) & self.ancestors(other)
        return max(shared, key=lambda commit: len(self.ancestors(commit)))

    def path(self, start, end):
        if start == end:
            return [end]
        return [*self.path(start, next(p for p in self.parents(end) if start in self.ancestors(p))), end]

    def loss(self, older, newer):
        before, after = (sum(self.losses.get(c, 0) for c in self.ancestors(each)) for each in (older, newer))
        return after - before

    def measure(self, older, newer, rounds, least):
        self.calls -= 1
        if self.calls < 0:
            raise OutOfTime
        if self.broken & {older, newer}:
            return None
        truth, rates = self.lies.pop(newer, self.loss(older, newer)), {}
        for repeat in range(rounds):
            rates[str(repeat)] = math.exp(-self.random.gauss(truth, self.noise))
            ratio = paired_ratio({"old": dict.fromkeys(rates, 1), "new": rates}, "new", "old")
            samples = Samples(
                "", [1] * len(rates), [*rates.values()], True, ratio.difference if repeat else None
            )
            (change,) = judge([samples], 1 - math.exp(-least), in_rounds=True)
            if change.verdict is not Verdict.INCONCLUSIVE:
                break
        high, low = (-math.log(end) for end in change.interval)
        return Loss(-math.log(change.ratio), low, high, change.verdict is Verdict.SLOWER)

    def bisect(self, old, new):
        return bisect(self, self.measure, old, new, self.loss(old, new), 0.05)


LINE = ["abcdefghijklmnopq"]


@pytest.mark.parametrize("culprit", LINE[0][1:])
def test_the_culprit_is_found_anywhere_in_five_measurements(culprit):
    found = Repository(LINE, {culprit: 0.2}, calls=5).bisect("a", "q")
    assert (found.first_slow_commit, found.loss.value) == (culprit, pytest.approx(0.2, abs=0.01))


@pytest.mark.parametrize(("culprit", "lies"), [("n", {"i": 0.2}), ("c", {"i": 0}), ("k", {"i": 0.2, "m": 0})])
def test_the_search_goes_back_after_a_wrong_measurement(culprit, lies):
    assert Repository(LINE, {culprit: 0.2}, lies=lies).bisect("a", "q").first_slow_commit == culprit


def test_under_heavy_noise_it_is_mostly_right_and_hardly_ever_wrong():
    outcomes = Counter()
    for seed in range(300):
        culprit = LINE[0][1 + seed % 16]
        found = Repository(LINE, {culprit: 0.15}, noise=0.05, seed=seed).bisect("a", "q")
        is_right = culprit in found.suspects and found.outcome is not Outcome.SPREAD
        outcomes["wrong" if not is_right else "named" if found.first_slow_commit else "range"] += 1
    assert outcomes["named"] >= 285, outcomes
    assert outcomes["wrong"] <= 3, outcomes


@pytest.mark.parametrize(
    ("broken", "outcome", "suspects"),
    [
        ("hi", Outcome.FOUND, "l"),
        ("k", Outcome.HIDDEN_BY_BROKEN_COMMITS, "kl"),
        ("lm", Outcome.HIDDEN_BY_BROKEN_COMMITS, "lmn"),
        ("bcdefghijklmnop", Outcome.HIDDEN_BY_BROKEN_COMMITS, "bcdefghijklmnopq"),
    ],
)
def test_commits_that_do_not_run_are_passed_or_leave_a_range(broken, outcome, suspects):
    found = Repository(LINE, {"l": 0.2}, broken).bisect("a", "q")
    assert (found.outcome, "".join(found.suspects)) == (outcome, suspects)
    assert set() < set(found.skipped) <= set(broken)


@pytest.mark.parametrize(("calls", "suspects"), [(0, 16), (2, 4), (4, 1)])
def test_the_end_of_the_budget_leaves_a_range_and_names_no_commit(calls, suspects):
    found = Repository(LINE, {"l": 0.2}, calls=calls).bisect("a", "q")
    assert (found.outcome, found.first_slow_commit, len(found.suspects)) == (
        Outcome.OUT_OF_TIME,
        None,
        suspects,
    )
    assert "l" in found.suspects


@pytest.mark.parametrize(
    ("losses", "outcome", "commit"),
    [
        (dict.fromkeys("bdfhjlnp", 0.02), Outcome.SPREAD, None),
        (dict.fromkeys("dm", 0.04), Outcome.SPREAD, None),
        (dict.fromkeys("bcd", 0.02) | {"m": 0.3}, Outcome.FOUND, "m"),
        ({"d": 0.1, "m": 0.3}, Outcome.FOUND, "d"),
    ],
)
def test_a_commit_is_named_only_if_it_is_slow_by_itself(losses, outcome, commit):
    found = Repository(LINE, losses).bisect("a", "q")
    assert (found.outcome, found.first_slow_commit) == (outcome, commit)


@pytest.mark.parametrize(
    ("losses", "old", "new", "commit", "merge"),
    [
        ({"y": 0.2}, "a", "f", "y", "e"),
        # The branch set out before the old side, and lacks what that has gained.
        ({"y": 0.2, "c": -0.4}, "c", "f", "y", "e"),
        ({"e": 0.2}, "a", "f", "e", ""),
        ({"d": 0.2}, "z", "f", "d", "e"),
        ({"y": 0.2}, "d", "z", "y", ""),
    ],
)
def test_merges_and_sides_that_have_parted(losses, old, new, commit, merge):
    found = Repository(["abcdef", "bxyze"], losses).bisect(old, new)
    assert (found.first_slow_commit, found.merge) == (commit, merge)


@pytest.mark.parametrize("new", ["z", "b"])
def test_no_commit_is_blamed_for_what_the_old_side_has_gained(new):
    found = Repository(["abcdef", "bxyze"], {"c": -0.2}).bisect("d", new)
    assert (found.outcome, found.before) == (Outcome.NOT_IN_NEW_COMMITS, "b")
