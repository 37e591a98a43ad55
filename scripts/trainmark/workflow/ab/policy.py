"""The scheduler's policy for `trainmark ab`."""

from collections.abc import Generator, Iterator

from trainmark.analysis.compare.comparison import Change, Comparison, Verdict
from trainmark.messages.errors import UserError
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.jobs import Job
from trainmark.report.sentences import comparison_text
from trainmark.report.sentences.figures import percent_change
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.system.terminal import to_stderr
from trainmark.workflow.ab.borrowed_code import check_run
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.profiles import WANTED_PROFILES, Explain, lacks_profiles, with_why
from trainmark.workflow.ab.sides import Side
from trainmark.workflow.ab.verdicts import Judge
from trainmark.workflow.budget_clock import budget_clock
from trainmark.workflow.rounds.scheduler import Policy

_MOST_SHOWN = 3


class UntilVerdict(Policy):
    """Wants both sides of each pair to run, round after round, until it has a verdict or the time is spent.

    It hands out one pair at a time, so that a side which runs the other's code is refused at once.
    """

    def __init__(
        self, pairing: Pairing, judge: Judge, deadline: float, explain: Explain, most_rounds: int | None
    ) -> None:
        self._pairing, self._judge, self._deadline = pairing, judge, deadline
        self._explain, self._most_rounds = explain, most_rounds
        # A comparison for each metric that benchmarks are judged by, from the rounds so far.
        self.results: list[Comparison] = []
        # A cell that stands in two benchmarks is measured once. For the ids and the number of each of its
        # rounds, this has whether it was profiled.
        self._finished: dict[tuple[str, str, int], bool] = {}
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
                profiles = self._explain.may_cover(
                    pair, self._change_of(pair), self._judge.question.threshold
                )
                if (counts := (yield from self._round(pair, pair.rounds + 1, profiles))) is not None:
                    pair.rounds += counts
                    pair.disturbed = 0 if counts else pair.disturbed + 1
                    ran.append(pair)
            if not ran:
                return
            self.results = self._judge.compare()
            undecided = self._undecided()
            # The last outcome is the command's output, and a bisection tells of its own steps.
            if undecided and self.results and not (self._most_rounds or all(pair.disturbed for pair in ran)):
                outcomes = " ".join(map(_so_far, self.results))
                to_stderr(f"Round {max(pair.rounds for pair in ran)}: {outcomes}")
            for pair in ran:
                if pair not in undecided and pair in self._pairing.pairs:
                    yield from self._rounds_for_causes(pair)

    def _rounds_for_causes(self, pair: Pair) -> Iterator[list[Job]]:
        """Give a pair that has its verdict the profiled rounds that its explanation still lacks."""
        change = self._change_of(pair)
        if not (change and change.ratio and self._explain.covers(pair, change)) or pair.is_given_up:
            return
        for _ in range(WANTED_PROFILES):
            repeat = max([pair.rounds, *pair.profiled]) + 1
            if (
                not lacks_profiles(pair, self._pairing)
                or (yield from self._round(pair, repeat, True)) is None
            ):
                return
            to_stderr(f"Round {repeat}: profiled {change.label}, which is {change.verdict}, to say why.")

    def _round(self, pair: Pair, repeat: int, profiles: bool) -> Generator[list[Job], None, bool | None]:
        """Run one round of a pair. Return whether it counts, or None if there was no time for it."""
        if (key := (pair.old.id, pair.new.id, repeat)) not in self._finished:
            if (started := budget_clock.now()) + pair.seconds > self._deadline:
                return None
            yield self._jobs_of(pair, repeat, profiles)
            if budget_clock.now() >= self._deadline:  # a round that was cut does not count
                return None
            pair.seconds = budget_clock.now() - started
        if self._was_disturbed(pair, repeat):
            return False
        if self._finished.setdefault(key, profiles) and repeat not in pair.profiled:
            pair.profiled.append(repeat)
        return True

    def _change_of(self, pair: Pair) -> Change | None:
        changes = (change for result in self.results for change in result.changes)
        return next((change for change in changes if change.cells == self._pairing.masked_ids(pair)), None)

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

    def _jobs_of(self, pair: Pair, repeat: int, profiles: bool) -> list[Job]:
        """Return one job in which the sides take turns, or one for each. They alternate in going first."""
        runs = []
        for side, planned in self._pairing.sides_of(pair)[:: 1 if repeat % 2 else -1]:
            side.store.write_spec(spec := with_why(planned, profiles).spec)
            member = side.member(planned, repeat)
            runs.append(DueRun(spec, repeat, folder=member.folder, env=member.env))
        return [[run] for run in runs] if self._pairing.why_no_turns(pair) else [runs]

    def _was_disturbed(self, pair: Pair, repeat: int) -> bool:
        """Tell whether other programs disturbed the round that has just ended, and set it aside if so."""
        sides = self._pairing.sides_of(pair)
        runs = [_checked_run(side, planned, repeat) for side, planned in sides]
        if not any(run.status is Status.INVALID for run in runs):
            return False
        # Its partner goes too, since only the two runs of one round make a ratio.
        for side, planned in sides:
            side.store.set_attempt_aside(planned.id, repeat)
        to_stderr(f"Round {repeat} of {self._pairing.label(pair.new)} was disturbed, and does not count.")
        return True


def _so_far(result: Comparison) -> str:
    """Count the verdicts, and give the first rows' changes, which need not have one yet."""
    changes = [
        f"{change.label} {percent_change(change.ratio)}"
        for change in comparison_text.worst_first(result)
        if change.ratio
    ]
    shown = "; ".join(changes[:_MOST_SHOWN]) + (" and others" if changes[_MOST_SHOWN:] else "")
    return comparison_text.outcome(result) + (f" Estimate so far: {shown}." if shown else "")


def _checked_run(side: Side, planned: PlannedCell, repeat: int) -> Run:
    """Return a run that has ended and has loaded its own side's code, or raise UserError."""
    run = side.store.read_run(planned.id, repeat)
    if run is None or run.status is Status.INTERRUPTED:
        reason = run.reason if run else "its runner did not start"
        raise UserError(f"{planned.benchmark} did not finish in {side.checkout.name}: {reason}")
    check_run(planned, run, side.checkout, side.other)
    return run
