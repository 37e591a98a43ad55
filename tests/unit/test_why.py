"""The causes of a difference: in simulated rounds, and as a reader gets them."""

import random
from dataclasses import replace
from functools import partial

import pytest

from trainmark.analysis.cell import RunRow
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.why.causes import Round, find_causes, parts_of
from trainmark.analysis.why.explanation import explain
from trainmark.analysis.why.steps import Step
from trainmark.extract.result import RunDetail
from trainmark.messages.why import WhyNote
from trainmark.report.sentences import why
from trainmark.schema.columns import STEP_SHAPES_FACT
from trainmark.schema.profile import Obstacle, OperatorTime, Phase, StepProfile
from trainmark.schema.status import Status

# A step of 100 ms: 2 of input, 3 of other work, and 60 operators whose times fall off as real ones do.
PHASES = [Phase.BACKWARD, Phase.FORWARD, Phase.FORWARD, Phase.BACKWARD, Phase.OPTIMIZER]
SIZES = [1 / rank**1.2 for rank in range(1, 61)]
OPERATORS = {f"op{n}": (PHASES[n % 5], 95 * size / sum(SIZES)) for n, size in enumerate(SIZES)}


def simulated_step(rng, drift, planted="", ms=15.0):
    """One run. Its process and each of its operators have their own speed, and the profile drifts again."""

    def noise(spread):
        return rng.lognormvariate(0, spread)

    speed, operators = drift * noise(0.02), {}
    for name, (phase, size) in (OPERATORS | {"sort": (Phase.FORWARD, 0.0)}).items():
        is_erratic = name in ("op2", "op7")
        operators[name] = {
            phase: (size + ms * (name == planted)) * speed * noise(0.2 if is_erratic else 0.03)
        }
    phases = {phase: sum(each.get(phase, 0) for each in operators.values()) for phase in PHASES}
    phases[Phase.OTHER] = 3 * speed * noise(0.1)
    phases[Phase.OPTIMIZER] += ms * (planted == "optimizer")  # a wait, which does not drift
    own_work, waited = sum(phases.values()), 2 * noise(0.3) + ms * (planted == "input")
    profiled = Step(0, {}, phases, operators).times(1.1 * noise(0.06))
    own_work += ms * (planted == "checkpoint")
    return replace(profiled, own_work=own_work, clocked={Phase.INPUT: waited})


def trials(count, rounds, planted="", ms=15.0):
    """The causes of each trial, on a machine that drifts by 15% from round to round."""
    rng = random.Random(f"{rounds} {planted}")
    for _ in range(count):
        drifts = [rng.lognormvariate(0, 0.15) for _ in range(rounds)]
        pairs = [Round(simulated_step(rng, each), simulated_step(rng, each, planted, ms)) for each in drifts]
        yield find_causes(parts_of(pairs))


@pytest.mark.parametrize("rounds", [3, 6])
def test_the_same_code_gets_a_cause_in_at_most_1_of_20(rounds):
    assert sum(map(bool, trials(150, rounds))) <= 150 / 20


@pytest.mark.parametrize(
    ("planted", "rounds", "ms"),
    [
        ("input", 3, 15),
        ("optimizer", 3, 15),
        ("sort", 3, 15),
        ("op0", 4, 15),
        ("sort", 6, 5),
        ("input", 6, 5),
    ],
)
def test_a_planted_slowdown_is_the_first_of_its_kind_in_18_of_20(planted, rounds, ms):
    kind = "phase" if planted in list(Phase) else "operator"
    firsts = [next((c for c in causes if c.kind == kind), None) for causes in trials(40, rounds, planted, ms)]
    found = [cause for cause in firsts if cause and cause.name == planted]
    assert len(found) >= 36
    assert sum(cause.ci_low <= ms <= cause.ci_high for cause in found) >= 0.85 * len(found)


def test_what_did_not_change_is_not_blamed_beside_the_cause():
    assert sum(any(cause.name != "input" for cause in causes) for causes in trials(60, 4, "input")) <= 3


def test_a_cost_that_the_profiles_lack_is_not_spread_over_the_operators():
    assert (
        sum(map(bool, trials(60, 6, "checkpoint"))) <= 2 * 60 / 20
    )  # either of two tests may confirm a part


@pytest.fixture
def cell(entries):
    return partial(timed_cell, entries("command: train")[0])


def timed_cell(planned, profile=None, repeats=3, **metrics):
    """A timed cell whose repeats differ by 1%."""
    metrics = {"step_time": 20, "input_time": 1, "samples_per_step": 8, "total_training_time": 2} | metrics
    metrics["steps_per_second"] = 1000 / metrics["step_time"]
    metrics["throughput"] = metrics["steps_per_second"] * metrics["samples_per_step"]
    units = {"steps_per_second": "steps/s", "throughput": "samples/s", "samples_per_step": ""}
    rows = [
        RunRow(
            n,
            Status.OK,
            name,
            value * (0.98 + n / 100),
            units.get(name, "ms"),
            software=f"{STEP_SHAPES_FACT}=[8]",
        )
        for n in range(1, repeats + 1)
        for name, value in metrics.items()
    ]
    runs = [RunDetail("b", "c", n, Status.OK, step_profile=profile) for n in range(1, repeats + 1)]
    return MeasuredCell("b", "c", rows, planned, runs)


def profile(forward=9.0, name="aten::sort", ms=0.0, calls=1):
    operators = [
        OperatorTime("aten::mm", Phase.BACKWARD, 8.0, 4),
        OperatorTime(name, Phase.FORWARD, ms, calls),
    ]
    return StepProfile(10, {Phase.FORWARD: forward, Phase.BACKWARD: 10.0}, operators)


def named(explanation):
    return {cause.name: pytest.approx(cause.ms, abs=0.05) for cause in explanation.causes}


def test_an_operator_that_makes_up_its_phase_leads_and_the_rest_is_shown(cell):
    explanation = explain(cell(profile(13, ms=3.5), step_time=24.2, input_time=1.2), cell(profile()))
    assert [cause.as_json()["name"] for cause in explanation.causes] == ["forward", "aten::sort"]
    assert named(explanation) == {"forward": 4, "aten::sort": 3.5}
    assert explanation.unexplained == pytest.approx(0.2, abs=0.01)
    text = why.as_text(explanation, "B", "A")
    assert text.startswith(
        "In B, aten::sort in the forward pass takes 3.50 ms more for each step than in A ("
    )
    assert "not explained" in text


def test_the_profilers_cost_shifts_no_time_to_what_did_not_change(cell):
    before, after = profile(9 + 8, calls=4000), profile(13 + 8, ms=4, calls=4000)
    explanation = explain(cell(after, step_time=24), cell(before))
    assert named(explanation) == {"forward": 4, "aten::sort": 4}
    assert {row.name: round(row.time.value) for row in explanation.rows}["backward"] == 10


def test_a_phase_of_many_small_operators_keeps_their_time_though_the_profiled_steps_were_slow(cell):
    small = OperatorTime("aten::mm", Phase.BACKWARD, 0.525, 100)
    slow = StepProfile(10, {Phase.FORWARD: 18.5 * 1.05, Phase.BACKWARD: 0.5 * 1.05}, [small])
    times = {row.name: row.time.value for row in explain(cell(slow)).rows}
    assert times["aten::mm"] == pytest.approx(times["backward"]) == pytest.approx(0.5, abs=0.01)


def test_a_delay_in_the_profiles_of_one_side_is_not_taken_for_the_profilers_cost(cell):
    delayed = replace(profile(calls=2000), phases={Phase.FORWARD: 9.0, Phase.BACKWARD: 18.0})
    rows = explain(cell(delayed), cell(profile(calls=2000))).rows
    assert {row.name: row.reference_time for row in rows}["forward"] == pytest.approx(9, abs=0.05)


def test_the_clock_names_its_phases_without_pytorch(cell):
    none = StepProfile(obstacle=Obstacle.NO_PYTORCH)
    slow = cell(none, step_time=23, input_time=4, between_epochs_time=10)
    explanation = explain(slow, cell(none, between_epochs_time=5))
    assert named(explanation) == {"between_epochs": 5, "input": 3}
    assert explanation.notes == [WhyNote.NO_PYTORCH_OPERATORS()]


def test_time_between_epochs_counts_only_against_a_side_that_reached_the_end_of_one(cell):
    validating = cell(between_epochs_time=5)
    assert named(explain(validating, cell(between_epochs_time=0))) == {"between_epochs": 5}
    assert named(explain(validating, cell(total_training_time=10))) == {}
    unknown = explain(validating, cell())
    assert (unknown.causes, unknown.difference.value) == ([], 0)


def test_steps_of_different_sizes_are_compared_for_the_same_samples(cell):
    explanation = explain(cell(step_time=32, input_time=2, samples_per_step=16), cell())
    assert named(explanation) == {"other": -4}
    assert WhyNote.STEPS_DIFFER_IN_WORK.matches(explanation.notes[0])
    assert "the step's own work takes 4.00 ms less" in why.headline(explanation, "B", "A")


def test_two_rounds_name_nothing_and_say_so(cell):
    explanation = explain(cell(repeats=2, step_time=40, input_time=21), cell(repeats=2))
    assert not explanation.causes
    assert "A cause needs 3 rounds" in why.as_text(explanation, "B", "A")


def test_one_cell_gets_its_split_scaled_to_the_timed_step(cell):
    explanation = explain(cell(profile(30, ms=6), step_time=21))
    times = {row.name: round(row.time.value) for row in explanation.rows}
    assert times == {"input": 1, "forward": 15, "backward": 5, "aten::mm": 4, "aten::sort": 3}
    assert why.headline(explanation, "A") == "A step of A takes 21.00 ms, and 71% of it is the forward pass."


def test_names_stay_text_in_markdown_and_the_terminal(cell):
    name = "<b>|\x1b[31m"
    explanation = explain(cell(profile(13, name, ms=4), step_time=24), cell(profile()))
    assert "\x1b" not in why.as_text(explanation, "B", "A")
    assert "<b>" not in why.as_markdown(explanation, "B", "A").replace("\\<", "")
