"""The scheduler's policy for `trainmark ab`."""

import time
from collections.abc import Iterator

from trainmark.analysis.compare.comparison import Comparison, Verdict
from trainmark.messages.errors import UserError
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.jobs import Job
from trainmark.report.sentences import comparison_text
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.system.terminal import to_stderr
from trainmark.workflow.ab.borrowed_code import check_run
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.sides import Side
from trainmark.workflow.ab.verdicts import Judge
from trainmark.workflow.rounds.scheduler import Policy


class UntilVerdict(Policy):
    """Wants both sides of each pair to run, round after round, until it has a verdict or the time is spent.

    It hands out one pair at a time, so that a side which runs the other's code is refused at once.
    """

    def __init__(
        self, pairing: Pairing, judge: Judge, deadline: float, most_rounds: int | None = None
    ) -> None:
        self._pairing, self._judge, self._deadline = pairing, judge, deadline
        self._most_rounds = most_rounds
        # A comparison for each metric that benchmarks are judged by, from the rounds so far.
        self.results: list[Comparison] = []
        # A cell that stands in two benchmarks is measured once. This has the ids and numbers of its rounds.
        self._finished: set[tuple[str, str, int]] = set()
        self._wanted = self._all_rounds()

    @property
    def is_open_ended(self) -> bool:
        return True

    def select(self, jobs: list[Job]) -> list[Job]:
        return [*jobs, *next(self._wanted, [])]

    def _all_rounds(self) -> Iterator[list[Job]]:
        """Yield the jobs of one pair's round. They have ended when the scheduler asks again."""
        undecided = list(self._pairing.pairs)
        while True:
            ran = []
            for pair in undecided:
                if (pair.old.id, pair.new.id, pair.rounds + 1) not in self._finished:
                    if (started := time.monotonic()) + pair.seconds > self._deadline:
                        continue
                    yield self._jobs_of(pair)
                    if time.monotonic() >= self._deadline:  # a round that was cut does not count
                        continue
                    pair.seconds = time.monotonic() - started
                self._count_round(pair)
                ran.append(pair)
            if not ran:
                return
            self.results = self._judge.compare()
            undecided = self._undecided()
            # The last outcome is the command's output, and a bisection tells of its own steps.
            if undecided and self.results and not (self._most_rounds or all(pair.disturbed for pair in ran)):
                outcomes = " ".join(map(comparison_text.outcome, self.results))
                to_stderr(f"Round {max(pair.rounds for pair in ran)}: {outcomes}")

    def _undecided(self) -> list[Pair]:
        changes = (change for result in self.results for change in result.changes)
        inconclusive = {
            each.cells for each in changes if each.verdict is Verdict.INCONCLUSIVE and not each.is_final
        }
        return [
            pair
            for pair in self._pairing.pairs
            if (self._pairing.masked_ids(pair) in inconclusive or not pair.rounds)
            and not pair.is_given_up
            and pair.rounds != self._most_rounds
        ]

    def _jobs_of(self, pair: Pair) -> list[Job]:
        """Return one job in which the sides take turns, or one for each. They alternate in going first."""
        repeat, runs = pair.rounds + 1, []
        for side, planned in self._pairing.sides_of(pair)[:: 1 if repeat % 2 else -1]:
            member = side.member(planned, repeat)
            runs.append(DueRun(planned.spec, repeat, folder=member.folder, env=member.env))
        return [[run] for run in runs] if self._pairing.why_no_turns(pair) else [runs]

    def _count_round(self, pair: Pair) -> None:
        """Count the round that the pair has just had, unless other programs disturbed it."""
        repeat, sides = pair.rounds + 1, self._pairing.sides_of(pair)
        runs = [_checked_run(side, planned, repeat) for side, planned in sides]
        if any(run.status is Status.INVALID for run in runs):
            # Its partner goes too, since only the two runs of one round make a ratio.
            for side, planned in sides:
                side.store.set_attempt_aside(planned.id, repeat)
            pair.disturbed += 1
            to_stderr(f"Round {repeat} of {self._pairing.label(pair.new)} was disturbed, and does not count.")
        else:
            self._finished.add((pair.old.id, pair.new.id, repeat))
            pair.rounds, pair.disturbed = repeat, 0


def _checked_run(side: Side, planned: PlannedCell, repeat: int) -> Run:
    """Return a run that has ended and has loaded its own side's code, or raise UserError."""
    run = side.store.read_run(planned.id, repeat)
    if run is None or run.status is Status.INTERRUPTED:
        reason = run.reason if run else "its runner did not start"
        raise UserError(f"{planned.benchmark} did not finish in {side.checkout.name}: {reason}")
    check_run(planned, run, side.checkout, side.other)
    return run
