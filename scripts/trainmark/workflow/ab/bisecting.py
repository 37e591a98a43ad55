"""`trainmark ab --bisect`: measures the slowest cell at the commits that the search asks for."""

import math
from dataclasses import dataclass, replace

from trainmark.analysis.compare.bisection import Bisection, Loss, Outcome, OutOfTime, bisect
from trainmark.analysis.compare.comparison import Change, Comparison, Verdict
from trainmark.analysis.compare.speed import RATE_UNITS
from trainmark.messages.errors import UserError, counted
from trainmark.messages.workflow import AbMessage
from trainmark.report.sentences import comparison_text
from trainmark.report.sentences.bisection_text import Blame
from trainmark.report.sentences.figures import percent_change
from trainmark.system.terminal import to_stderr
from trainmark.workflow.ab.history import GitHistory
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.sides import plan_both
from trainmark.workflow.ab.trial import Trial, compare_sides
from trainmark.workflow.ab.workspace import checked_out
from trainmark.workflow.budget_clock import budget_clock

# A commit that hangs must not take the whole budget. So a round may last this many times as long as one of
# the first comparison, and some seconds more.
_PATIENCE = 4
_SPARE_SECONDS = 10


def find_first_slow_commit(
    ends: tuple[str, str],
    trial: Trial,
    question: Comparison,
    better: str | None,
    deadline: float,
) -> Blame:
    """Search between the two commits of a finished comparison, by the cell that has lost the most."""
    pairing = trial.pairing
    slower = [
        change for result in trial.results for change in result.changes if change.verdict is Verdict.SLOWER
    ]
    if not slower:
        return Blame(Bisection(Outcome.NO_SLOWDOWN))
    worst = max(slower, key=lambda change: abs(math.log(change.ratio or 1)))
    assert worst.ratio
    history, prober = (
        GitHistory(),
        _Prober(pairing, pairing.pair_of(worst), worst, question, better, deadline),
    )
    threshold = prober.loss_of(1 - question.threshold if worst.ratio < 1 else 1 + question.threshold)
    found = bisect(history, prober, *ends, prober.loss_of(worst.ratio), threshold)
    named = filter(
        None, [found.before, found.merge, *found.suspects[:1], *found.suspects[-1:], *found.skipped]
    )
    titles = {commit: pairing.new.redactor.text(history.title(commit)) for commit in named}
    return Blame(found, worst, titles, other_slower_cells=len(slower) - 1)


@dataclass
class _Prober:
    """Is the `Measure` of a bisection. Each call checks out both commits anew, and so has fresh runs."""

    # These three are of the first comparison.
    pairing: Pairing
    pair: Pair
    slower: Change
    question: Comparison
    better: str | None
    deadline: float

    @property
    def _sign(self) -> int:
        """Return the factor between the logarithm of a ratio and a loss."""
        return -1 if (self.slower.ratio or 1) < 1 else 1

    def loss_of(self, ratio: float) -> float:
        return self._sign * math.log(ratio)

    def __call__(self, older: str, newer: str, rounds: int, least: float) -> Loss | None:
        if self._lacks_time_for(1):
            raise OutOfTime
        subject = f"Bisecting: {newer[:12]} against {older[:12]}"
        try:
            change = self._compare(older, newer, rounds, least)
        except UserError as error:
            to_stderr(f"{subject} cannot be measured: {self.pairing.new.redactor.text(str(error))}")
            return None
        is_complete = change.verdict is not Verdict.INCONCLUSIVE or min(change.repeats) >= rounds
        if not is_complete and self._lacks_time_for(2):
            raise OutOfTime
        metrics = {change.metric, self.slower.metric}
        if not change.ratio or not (len(metrics) == 1 or metrics <= RATE_UNITS.keys()):
            hangs = AbMessage.AB_NO_TIME_FOR_A_ROUND.matches(change.reason)
            cause = "it seems to hang" if hangs else comparison_text.sentence(change)
            to_stderr(f"{subject} cannot be measured: {cause}")
            return None
        to_stderr(f"{subject}: {percent_change(change.ratio)} in {counted(min(change.repeats), 'round')}")
        low, high = sorted(map(self.loss_of, change.interval)) if change.interval else (None, None)
        return Loss(self.loss_of(change.ratio), low, high, change.verdict is Verdict.SLOWER)

    def _lacks_time_for(self, rounds: int) -> bool:
        return budget_clock.now() + rounds * self.pair.seconds > self.deadline

    def _compare(self, older: str, newer: str, rounds: int, least: float) -> Change:
        question = replace(self.question, threshold=abs(math.expm1(self._sign * least)))
        config = self.pairing.config
        with checked_out(older, newer, None) as checkouts:
            pairing = Pairing(*plan_both(*checkouts, config), config)
            pairing.keep_only(self.pair)
            patience = rounds * (_PATIENCE * self.pair.seconds + _SPARE_SECONDS)
            budget = min(patience, self.deadline - budget_clock.now())
            return compare_sides(pairing, question, self.better, budget, most_rounds=rounds)[0].changes[0]
