"""The mean step of each run, split into its phases and operators."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.schema.profile import Phase, StepProfile

# The phases that the clock measures in the timed steps themselves, and their metrics.
CLOCKED = {Phase.INPUT: "input_time", Phase.BETWEEN_EPOCHS: "between_epochs_time"}
# The most milliseconds that the profiler is taken to add to the call of an operator, and its largest share
# of a phase. A profile that is slower still has met a slower machine.
_HIGHEST_COST_OF_A_CALL, _HIGHEST_SHARE_OF_COST = 0.005, 0.75


@dataclass(frozen=True)
class Step:
    """All times are in milliseconds."""

    # What the timed steps took, without the phases in `clocked`.
    own_work: float
    clocked: dict[Phase, float] = field(default_factory=dict)
    # As the profiler saw them, and so with its cost. They are empty without a profile.
    phases: dict[Phase, float] = field(default_factory=dict)
    operators: dict[str, dict[Phase, float]] = field(default_factory=dict)
    # How many operators each phase calls.
    calls: dict[Phase, float] = field(default_factory=dict)

    @property
    def total(self) -> float:
        return self.own_work + sum(self.clocked.values())

    @property
    def scale(self) -> float:
        """The factor that brings profiled times to those of the timed steps."""
        return self.own_work / sum(self.phases.values())

    def times(self, factor: float) -> "Step":
        def scaled(times: dict[Phase, float]) -> dict[Phase, float]:
            return {phase: ms * factor for phase, ms in times.items()}

        operators = {name: scaled(times) for name, times in self.operators.items()}
        return Step(
            self.own_work * factor, scaled(self.clocked), scaled(self.phases), operators, scaled(self.calls)
        )

    def with_pauses(self, are_known: bool) -> "Step":
        """Return it without any time between epochs, or with a time of zero if it has met no epoch's end."""
        clocked = {Phase.BETWEEN_EPOCHS: 0.0} | self.clocked
        if not are_known:
            del clocked[Phase.BETWEEN_EPOCHS]
        return replace(self, clocked=clocked)

    def without_profiler(self, cost_of_a_call: float) -> "Step":
        """Take the profiler's cost out of the time between the operators, where most of it lies.

        The cost is only an estimate, and one that is too high must not eat what the operators have measured.
        """
        phases = {}
        for phase, ms in self.phases.items():
            between = max(0.0, ms - sum(times.get(phase, 0.0) for times in self.operators.values()))
            cost = cost_of_a_call * self.calls.get(phase, 0.0)
            phases[phase] = ms - min(cost, between, _HIGHEST_SHARE_OF_COST * ms)
        return replace(self, phases=phases)


def cost_of_a_profiled_call(steps: Sequence[Step]) -> float:
    """Estimate the milliseconds that the profiler adds to each call, from how much longer its steps took."""
    costs = [
        (sum(step.phases.values()) - step.own_work) / sum(step.calls.values())
        for step in steps
        if any(step.calls.values())
    ]
    return min(max(0.0, median(costs or [0.0])), _HIGHEST_COST_OF_A_CALL)


def steps_of(cell: MeasuredCell) -> dict[int, Step]:
    """Return the step of each counted repeat that our clock has timed."""
    profiles = {run.repeat: run.step_profile for run in cell.runs}
    # A pattern of the user's may have taken a metric's name. Built-in training has its input in the profile.
    own = {
        phase: name
        for phase, name in CLOCKED.items()
        if cell.units.get(name) == "ms" and not cell.planned.spec.training
    }
    steps = {}
    for repeat, step_time in cell.samples.get("step_time", {}).items():
        clocked = {p: cell.samples[name][repeat] for p, name in own.items() if repeat in cell.samples[name]}
        if cell.units["step_time"] == "ms" and step_time > 0:
            own_work = max(0.0, step_time - clocked.get(Phase.INPUT, 0.0))
            steps[repeat] = _step(own_work, clocked, profiles[repeat] or StepProfile())
    return steps


def _step(own_work: float, clocked: dict[Phase, float], profile: StepProfile) -> Step:
    operators: dict[str, dict[Phase, float]] = defaultdict(lambda: defaultdict(float))
    calls: dict[Phase, float] = defaultdict(float)
    for each in profile.operators:
        calls[each.phase] += each.calls
        operators[each.name][each.phase] += each.ms
    return Step(own_work, clocked, profile.phases, dict(operators), dict(calls))
