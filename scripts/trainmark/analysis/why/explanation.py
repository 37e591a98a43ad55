"""Explains a cell's step: by itself, or by how it differs from the step of a reference."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from trainmark.analysis import peers
from trainmark.analysis.compare.speed import SAMPLES, STEPS, TOKENS, Speeds, speeds, timed_runs
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.analysis.why.causes import FEWEST_ROUNDS, Cause, Kind, Part, Round, find_causes, parts_of
from trainmark.analysis.why.steps import Step, steps_of
from trainmark.messages.why import WhyNote
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.profile import Obstacle, Phase

# Where a cell stands alone, so many of its slowest operators are shown.
_MOST_OPERATORS = 5
_SAME_WORK = 0.005


class Row(NamedTuple):
    """The milliseconds of one part of the step."""

    kind: Kind
    name: str
    phase: Phase
    time: Estimate
    reference_time: float
    # Only if the difference stands out.
    cause: Cause | None = None


@dataclass
class Explanation:
    # The whole step, with its share of the time between epochs.
    step: Estimate
    # The phases, and then the operators that differ or, without a reference, the slowest.
    rows: list[Row]
    rounds: int
    notes: list[Diagnostic]
    # These stay empty without a reference.
    reference_step: float | None = None
    difference: Estimate | None = None
    causes: list[Cause] = field(default_factory=list)

    @property
    def is_split(self) -> bool:
        """Tell whether profiles have split the step's own work. Otherwise all of it is `other`."""
        unprofiled = Phase.INPUT, Phase.BETWEEN_EPOCHS, Phase.OTHER
        return any(row.phase not in unprofiled or row.kind is Kind.OPERATOR for row in self.rows)

    @property
    def unexplained(self) -> float:
        """The milliseconds of the difference that no cause accounts for. An operator is part of its phase."""
        phases = {cause.phase for cause in self.causes if cause.kind is Kind.PHASE}
        counted = (each for each in self.causes if each.kind is Kind.PHASE or each.phase not in phases)
        return self.difference.value - sum(cause.ms for cause in counted) if self.difference else 0.0


class Explained(NamedTuple):
    cell: MeasuredCell
    reference: MeasuredCell | None
    explanation: Explanation


def explain_all(cells: list[MeasuredCell]) -> Iterator[Explained]:
    """Explain the cells of a benchmark that ask for it. A reference is shown beside those that it serves."""
    asking = [cell for cell in cells if cell.planned.spec.why]
    references = {
        cell: cell.reference
        for cell in asking
        if peers.can_divide(cell, cell.reference, "step_time") and not _speeds(cell, cell.reference).refusal
    }
    for cell in asking:
        reference = references.get(cell)
        if cell not in references.values() and (found := explain(cell, reference)):
            yield Explained(cell, reference, found)


def explain(
    cell: MeasuredCell, reference: MeasuredCell | None = None, metric: str = ""
) -> Explanation | None:
    """Return None if there are no timed steps. Runs are paired by their repeats' numbers.

    Times are for the work of the reference's step. `metric` is the rate that measures this work; by default,
    the one that fits both cells.
    """
    own = steps_of(cell)
    if reference is None:
        return _alone(list(own.values()), cell) if own else None
    judged = _speeds(cell, reference)
    others, own = _with_known_pauses([steps_of(reference), own], judged)
    if not (repeats := sorted(own.keys() & others.keys())):
        return None
    factors, notes = _equal_work(cell, reference, repeats, metric or judged.metric)
    rounds = [Round(others[n], own[n].times(factor)) for n, factor in zip(repeats, factors, strict=True)]
    causes = find_causes(parts := parts_of(rounds, min(len(rounds), FEWEST_ROUNDS)))
    rows = [_row(part, causes) for part in parts]
    operators = sorted((row for row in rows if row.kind is Kind.OPERATOR and row.cause), key=_by_difference)
    return Explanation(
        step=mean_interval([each.cell.total for each in rounds]),
        rows=_phases(rows) + operators,
        rounds=len(rounds),
        notes=[*notes, *_limits(rounds, [reference, cell], FEWEST_ROUNDS)],
        reference_step=fmean(each.reference.total for each in rounds),
        difference=mean_interval([each.cell.total - each.reference.total for each in rounds], signed=True),
        causes=causes,
    )


def _speeds(cell: MeasuredCell, reference: MeasuredCell) -> Speeds:
    sides = [timed_runs(reference), timed_runs(cell)]
    return speeds(sides) if all(sides) else Speeds(SAMPLES, [])


def _with_known_pauses(sides: list[dict[int, Step]], judged: Speeds) -> list[dict[int, Step]]:
    """Count the time between epochs as a verdict does: in the rounds where both sides know it, or never."""
    known = judged.values[0].keys() & judged.values[1].keys() if judged.between_epochs else set()
    return [
        {
            repeat: step.with_pauses(bool(known))
            for repeat, step in side.items()
            if repeat in known or not known
        }
        for side in sides
    ]


def _alone(steps: list[Step], cell: MeasuredCell) -> Explanation:
    with_an_end = [step for step in steps if Phase.BETWEEN_EPOCHS in step.clocked]
    rounds = [Round(step, step) for step in with_an_end or steps]
    rows = [_row(part, []) for part in parts_of(rounds, fewest_profiles=1)]
    operators = sorted((row for row in rows if row.kind is Kind.OPERATOR), key=lambda row: -row.time.value)
    step = mean_interval([each.cell.total for each in rounds])
    return Explanation(
        step, _phases(rows) + operators[:_MOST_OPERATORS], len(rounds), _limits(rounds, [cell], 1)
    )


def _row(part: Part, causes: list[Cause]) -> Row:
    before, after = zip(*part.times, strict=True)
    cause = next((each for each in causes if (each.kind, each.name) == (part.kind, part.name)), None)
    return Row(part.kind, part.name, part.phase, mean_interval(after), fmean(before), cause)


def _phases(rows: list[Row]) -> list[Row]:
    return [row for phase in Phase for row in rows if row.kind is Kind.PHASE and row.phase is phase]


def _by_difference(row: Row) -> float:
    return -abs(row.cause.ms) if row.cause else 0.0


def _equal_work(
    cell: MeasuredCell, reference: MeasuredCell, repeats: list[int], metric: str
) -> tuple[list[float], list[Diagnostic]]:
    """Return for each repeat the factor that brings the cell's step to the work of the reference's."""
    unit = "tokens" if metric == TOKENS else "samples"
    own, others = (
        [each.samples.get(f"{unit}_per_step", {}).get(n, 0.0) for n in repeats] for each in (cell, reference)
    )
    if metric == STEPS or not all(own + others):
        return [1.0] * len(repeats), []
    note = WhyNote.STEPS_DIFFER_IN_WORK(own=fmean(own), reference=fmean(others), unit=unit)
    factors = [theirs / mine for mine, theirs in zip(own, others, strict=True)]
    return factors, [note] if abs(fmean(factors) - 1) > _SAME_WORK else []


def _limits(rounds: list[Round], cells: list[MeasuredCell], fewest: int) -> list[Diagnostic]:
    """Return the note that says why causes or profiles are lacking, if they are."""
    if len(rounds) < fewest:
        return [WhyNote.TOO_FEW_ROUNDS_FOR_A_CAUSE(rounds=len(rounds), least=fewest)]
    if (profiled := sum(each.is_profiled for each in rounds)) >= fewest:
        is_unseen = any(timed_runs(cell) and not cell.values("input_time") for cell in cells)
        return [WhyNote.INPUT_UNSEEN()] if is_unseen else []
    for profile in (run.step_profile for cell in cells for run in cell.runs if run.step_profile):
        match profile.obstacle:
            case Obstacle.NO_PYTORCH:
                return [WhyNote.NO_PYTORCH_OPERATORS()]
            case Obstacle.OWN_PROFILER:
                return [WhyNote.PROGRAM_HAS_A_PROFILER()]
            case Obstacle.SHORT_EPOCHS:
                return [WhyNote.EVERY_STEP_BEGINS_AN_EPOCH()]
            case Obstacle.PROFILER_FAILED:
                return [WhyNote.PROFILER_FAILED(error=profile.error)]
    if any(training.framework != "torch" for cell in cells if (training := cell.planned.spec.training)):
        return [WhyNote.NO_PYTORCH_OPERATORS()]
    return [WhyNote.TOO_FEW_PROFILES(profiled=profiled, rounds=len(rounds))]
