"""Finds the phases and operators whose time differs between two cells by more than noise."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from trainmark.analysis.stats.intervals import mean_interval, quantile
from trainmark.analysis.why.steps import CLOCKED, Step, cost_of_a_profiled_call
from trainmark.schema.profile import Phase

FEWEST_ROUNDS = 3
# The chance that anything is named which does not differ. It is below 1 in 20, since noise is not normal.
_ERROR_RATE = 0.04
# A smaller share of the step is not worth a reader's time, and the profiler's own cost can shift as much.
_SMALLEST_SHARE = 0.02

# The milliseconds of the reference and of the cell, in each round.
Times = Sequence[tuple[float, float]]


class Kind(StrEnum):
    PHASE = "phase"
    OPERATOR = "operator"


@dataclass(frozen=True)
class Cause:
    """A part of the step that takes `ms` longer than in the reference."""

    kind: Kind
    name: str
    ms: float
    ci_low: float
    ci_high: float
    # For an operator, the phase in which most of its difference lies.
    phase: Phase

    def as_json(self) -> dict[str, str | float]:
        return {name: getattr(self, name) for name in ("kind", "name", "ms", "ci_low", "ci_high")}


class Round(NamedTuple):
    """The steps of two runs that were measured together."""

    reference: Step
    cell: Step

    @property
    def is_profiled(self) -> bool:
        return bool(self.reference.phases and self.cell.phases)


class Part(NamedTuple):
    """A phase or an operator, with its milliseconds on both sides of each round that has it."""

    kind: Kind
    name: str
    phase: Phase
    rounds: list[Round]
    times: Times
    # By the profiles alone, before each is scaled to its own timed step: as they were seen, and as if both
    # steps were equally long. A phase that the clock measures has neither.
    unscaled: Times = ()
    by_shares: Times = ()

    @property
    def smallest_difference(self) -> float:
        return _SMALLEST_SHARE * fmean(each.reference.total for each in self.rounds)


def parts_of(rounds: Sequence[Round], fewest_profiles: int = FEWEST_ROUNDS) -> list[Part]:
    """Return all that was measured on both sides. Without enough profiles, the step's own work is `other`."""
    parts = []
    for phase in CLOCKED:
        if known := [each for each in rounds if all(phase in step.clocked for step in each)]:
            times = [(before.clocked[phase], after.clocked[phase]) for before, after in known]
            parts.append(Part(Kind.PHASE, phase.value, phase, known, times))
    if len(profiled := [each for each in rounds if each.is_profiled]) >= fewest_profiles:
        return [*parts, *_profiled_parts(profiled)]
    times = [(before.own_work, after.own_work) for before, after in rounds]
    return [*parts, Part(Kind.PHASE, Phase.OTHER.value, Phase.OTHER, list(rounds), times)]


def _profiled_parts(rounds: list[Round]) -> Iterator[Part]:
    # One cost for all runs, so that it cancels where both sides call the same operators. Whatever else
    # delays one side's profiled steps looks like such a cost too, so the lower estimate is the better.
    cost = min(map(cost_of_a_profiled_call, zip(*rounds, strict=True)))
    rounds = [Round(*(step.without_profiler(cost) for step in each)) for each in rounds]
    scales = [(before.scale, after.scale) for before, after in rounds]
    lengths = [before.own_work / (after.own_work or math.inf) for before, after in rounds]

    def part(kind: Kind, name: str, phase: Phase, seen: list[list[float]]) -> Part:
        both = list(zip(seen, scales, strict=True))
        times = [(ms[0] * scale[0], ms[1] * scale[1]) for ms, scale in both]
        unscaled = [(ms[0] * min(scale), ms[1] * min(scale)) for ms, scale in both]
        by_shares = [(before, after * length) for (before, after), length in zip(times, lengths, strict=True)]
        return Part(kind, name, phase, rounds, times, unscaled, by_shares)

    for phase in Phase:
        if any(phase in step.phases for each in rounds for step in each):
            seen = [[step.phases.get(phase, 0.0) for step in each] for each in rounds]
            yield part(Kind.PHASE, phase.value, phase, seen)
    for name in sorted({name for each in rounds for step in each for name in step.operators}):
        seen = [[sum(step.operators.get(name, {}).values()) for step in each] for each in rounds]
        yield part(Kind.OPERATOR, name, _main_phase(name, rounds), seen)


def _main_phase(operator: str, rounds: list[Round]) -> Phase:
    """Return the phase in which an operator differs most or, if it differs in none, takes longest."""
    change: dict[Phase, float] = defaultdict(float)
    size: dict[Phase, float] = defaultdict(float)
    for each in rounds:
        for sign, step in zip((-1, 1), each, strict=True):
            for phase, ms in step.operators.get(operator, {}).items():
                change[phase] += sign * ms * step.scale
                size[phase] += ms
    return max(change, key=lambda phase: (abs(change[phase]), size[phase]))


def find_causes(parts: Sequence[Part]) -> list[Cause]:
    """Return the parts that differ, the largest difference first, with 95% intervals."""
    tested = [part for part in parts if len(part.rounds) >= FEWEST_ROUNDS]
    profiled = [part for part in tested if part.unscaled]
    # Scaling spreads a cost that the profiled steps lack, such as a rare checkpoint, over all parts.
    confirmed = _changes(profiled, attrgetter("by_shares")) | _changes(profiled, attrgetter("unscaled"))
    changed = _changes(tested, attrgetter("times"))
    causes = []
    for part in tested:
        change = part.kind, part.name, sum(_differences(part.times)) > 0
        if change in changed and (change in confirmed or not part.unscaled) and (cause := _as_cause(part)):
            causes.append(cause)
    return sorted(causes, key=lambda cause: (-abs(cause.ms), cause.kind is Kind.PHASE, cause.name))


def _as_cause(part: Part) -> Cause | None:
    """Return None if the difference is small, or its interval holds zero."""
    estimate = mean_interval(_differences(part.times), signed=True)
    ms, (below, above) = estimate.value, estimate.margins
    seen = fmean(_differences(part.unscaled or part.times))
    low, high = min(seen, ms - below), max(seen, ms + above)
    if abs(ms) < part.smallest_difference or low <= 0 <= high:
        return None
    return Cause(part.kind, part.name, ms, low, high, part.phase)


def _differences(times: Times) -> list[float]:
    return [after - before for before, after in times]


def _changes(parts: list[Part], measure: Callable[[Part], Times]) -> set[tuple[Kind, str, bool]]:
    """Return the kind and name of each part that stands out by this measure, and whether it has grown.

    Differences are taken relative to the part's time in their own round, which cancels the machine's drift.
    """
    changes, sizes = [], []
    for part in parts:
        times, floor = measure(part), part.smallest_difference
        changes.append([(after - before) / (after + before + floor) for before, after in times])
        sizes.append(fmean(map(sum, times)))
    return {(parts[n].kind, parts[n].name, sum(changes[n]) > 0) for n in _standing_out(changes, sizes)}


def _standing_out(changes: list[list[float]], sizes: list[float]) -> list[int]:
    """Return the positions whose mean is not zero, by Holm's method with weights (Westfall and Kropf).

    With three rounds, no t test could bear an equal share of the error rate among a hundred operators.
    So each gets a share by its size and the sum of its squared changes. Where only noise is at work, these
    say nothing about the t statistic, and so the error rate holds.
    """
    weights = {n: (sizes[n] * math.fsum(each**2 for each in own)) ** 2 for n, own in enumerate(changes)}
    found: list[int] = []
    while total := sum(weights.values()):
        passed = [
            position
            for position, weight in weights.items()
            if _excludes_zero(changes[position], _ERROR_RATE * weight / total)
        ]
        if not passed:
            break
        found += passed
        weights = {position: weight for position, weight in weights.items() if position not in passed}
    return found


def _excludes_zero(values: list[float], error_rate: float) -> bool:
    mean, count = fmean(values), len(values)
    error = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (count - 1) / count)
    return abs(mean) > error * quantile(count - 1, 1 - error_rate / 2)
