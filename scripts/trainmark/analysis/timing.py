"""What the rounds of `trainmark time` say so far: each command's rate, and its ratio over the first."""

from dataclasses import dataclass, field

from trainmark.analysis.compare.comparison import ExitStatus, Verdict
from trainmark.analysis.compare.speed import Speeds, speeds, timed_runs, why_units_disagree
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.analysis.stats.sequential import FEWEST_ROUNDS, is_within, judge_ratio
from trainmark.analysis.why.explanation import Explanation, explain
from trainmark.extract.result import RunDetail
from trainmark.messages.launch import RunMessage
from trainmark.messages.loop import LoopProblem
from trainmark.messages.timing import TimingMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import Status


@dataclass(eq=False)
class CommandSpeed:
    """One command with its figures, or with the reason why it has none."""

    cell: MeasuredCell
    exit_status: ExitStatus = ExitStatus.PASSED
    # Why it has no value, or no ratio, and the run that shows it. Such a command is not repeated.
    problem: Diagnostic | None = None
    bad_run: RunDetail | None = None
    metric: str = ""
    value: Estimate | None = None
    runs: int = 0
    # The share of its time that went between epochs, which its value includes.
    share_between_epochs: float = 0.0
    # Over the reference, which has neither of these itself.
    ratio: Estimate | None = None
    verdict: Verdict | None = None
    # Why it has a ratio in tokens and no verdict.
    dispute: Diagnostic | None = None
    # Whether more rounds would add nothing that was asked for.
    is_known: bool = False

    @property
    def letter(self) -> str:
        return self.cell.planned.label.partition(": ")[0]

    @property
    def command(self) -> str:
        """Its command line, with its params filled in and its secrets masked."""
        return self.cell.planned.label.partition(": ")[2]


@dataclass
class Timing:
    commands: list[CommandSpeed]
    within: float
    # The first command that has a value, and those with its unit.
    reference: CommandSpeed | None = None
    compared: list[CommandSpeed] = field(default_factory=list)
    # Why the values may leave out time that matters.
    doubt: Diagnostic | None = None

    @property
    def subjects(self) -> list[CommandSpeed]:
        """Return the commands that the answer is about: those with a ratio, or else the only one."""
        return self.compared or ([self.reference] if self.reference else [])

    @property
    def unknown(self) -> list[CommandSpeed]:
        return [each for each in self.subjects if not each.is_known]

    def explain(self, command: CommandSpeed) -> Explanation | None:
        """Say where a command's step differs from the reference's, or split it if it stands alone."""
        if not (command.cell.planned.spec.why and self.reference and command in self.subjects):
            return None
        return explain(command.cell, self.reference.cell if self.compared else None, command.metric)

    @property
    def exit_status(self) -> ExitStatus:
        statuses = {each.exit_status for each in self.commands}
        return ExitStatus.FAILED if ExitStatus.FAILED in statuses else max(statuses)

    @property
    def verdict(self) -> Verdict | None:
        """Return the worst news of any command."""
        verdicts = {each.verdict for each in self.commands}
        return next((verdict for verdict in Verdict if verdict in verdicts), None)


def judge_commands(cells: list[MeasuredCell], within: float) -> Timing:
    timing = Timing([_with_problem(cell) for cell in cells], within)
    if not (timed := [each for each in timing.commands if not each.problem]):
        return timing
    timing.reference, *others = timed
    for other in others:
        if refusal := _speeds_of([timing.reference, *timing.compared, other]).refusal:
            other.problem, other.verdict, other.exit_status = refusal, Verdict.MISSING, ExitStatus.UNTESTED
            _add_values([other], within)
        else:
            timing.compared.append(other)
    found = _add_values([timing.reference, *timing.compared], within)
    timing.doubt = found.doubt
    before = _by_session(timing.reference, found.values[0])
    for other, values in zip(timing.compared, found.values[1:], strict=True):
        other.dispute = why_units_disagree(timed_runs(timing.reference.cell), timed_runs(other.cell))
        _add_ratio(other, _by_session(other, values), before, timing)
    return timing


def _speeds_of(commands: list[CommandSpeed]) -> Speeds:
    return speeds([timed_runs(each.cell) for each in commands])


def _add_values(commands: list[CommandSpeed], within: float) -> Speeds:
    """Give these commands their rates, all in one unit."""
    found = _speeds_of(commands)
    shares = found.shares_between_epochs or [0.0] * len(commands)
    for command, values, share in zip(commands, found.values, shares, strict=True):
        command.metric, command.runs, command.share_between_epochs = found.metric, len(values), share
        command.value = mean_interval([*values.values()], confidence=confidence_for(is_stopped_early=True))
        command.is_known = command.runs >= FEWEST_ROUNDS and is_within(command.value, within)
    return found


def _by_session(command: CommandSpeed, values: dict[int, float]) -> dict[str, float]:
    return {command.cell.counted[repeat].session: value for repeat, value in values.items()}


def _add_ratio(
    command: CommandSpeed, own: dict[str, float], before: dict[str, float], timing: Timing
) -> None:
    command.verdict, command.is_known = Verdict.INCONCLUSIVE, False
    if not (ratio := paired_ratio({"own": own, "reference": before}, "own", "reference")):
        return
    command.ratio, differs, command.is_known = judge_ratio(ratio, timing.within, len(timing.compared))
    if timing.doubt or command.dispute:
        return
    if differs:
        command.verdict = Verdict.FASTER if command.ratio.value > 1 else Verdict.SLOWER
    elif command.is_known:
        command.verdict = Verdict.SAME


def _with_problem(cell: MeasuredCell) -> CommandSpeed:
    """One bad run takes a command's figures, unless other programs were to blame and most runs are good."""
    has_rate = bool(timed_runs(cell))
    run = next((run for run in cell.bad_runs if not (has_rate and _was_disturbed(run))), None)
    if run and run.status in (Status.FAILED, Status.OOM):
        return CommandSpeed(cell, ExitStatus.FAILED, _problem_of(run), run, verdict=Verdict.BROKEN)
    if run or not has_rate:
        problem = _problem_of(run) if run else TimingMessage.TIME_NO_RATE()
        return CommandSpeed(cell, ExitStatus.UNTESTED, problem, run, verdict=Verdict.MISSING)
    return CommandSpeed(cell)


def _was_disturbed(run: RunDetail) -> bool:
    causes = RunMessage.OTHER_LOAD, RunMessage.GPUS_SHARED, RunMessage.GPUS_THROTTLED
    return any(cause.matches(run.diagnostic) for cause in causes)


def _problem_of(run: RunDetail) -> Diagnostic:
    """Return why a run gave no numbers, with a remedy that needs no config."""
    why = run.diagnostic
    if not why or run.status is Status.PENDING or RunMessage.STOPPED.matches(why):
        if Status.INVALID in run.earlier_attempts:
            return TimingMessage.TIME_NO_UNDISTURBED_RUN()
        return TimingMessage.TIME_NO_WHOLE_RUN()
    if RunMessage.GPUS_THROTTLED.matches(why):
        return TimingMessage.TIME_THROTTLED(cause=why.cause)
    if _was_disturbed(run):
        return TimingMessage.TIME_DISTURBED(cause=why.cause)
    if RunMessage.TIMEOUT.matches(why):
        return TimingMessage.TIME_RUN_TOO_LONG(seconds=why.fields["seconds"])
    if LoopProblem.ENDED_IN_WARM_UP.matches(why):
        return TimingMessage.TIME_ENDED_IN_WARM_UP(cause=why.cause)
    if RunMessage.OUT_OF_MEMORY.matches(why) or RunMessage.CRASHED_WITHOUT_EXCEPTION.matches(why):
        return Diagnostic(why.code, why.cause)
    return why
