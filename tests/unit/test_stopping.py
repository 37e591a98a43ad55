"""Seeded simulations through the code that pairs, stops and judges."""

import math
import random
from dataclasses import replace

import pytest

from trainmark.analysis.compare.gate import Samples, judge
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.peers import ratio_of
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.analysis.stats.precision import further_repeats
from trainmark.launch.pairing.turn_order import turn_order
from trainmark.messages.errors import UserError
from trainmark.schema.run import Run
from trainmark.schema.status import Status

TRIALS = 1500
DRIFT = 0.15
SWEEP = "command: 'x {a}', params: {a: %s}, metrics: {throughput: 'rate (.*)'}"


def unmeasured(planned_cells):
    cells = [MeasuredCell("b", each.id, [], replace(each), []) for each in planned_cells]
    for cell in cells:
        cell.same_work, cell.samples["throughput"] = cells, {}
    return cells


def run_together(speeds, chance, noise, drift=DRIFT):
    """One session. Its cells share the drift, and each has noise of its own."""
    session, shared = str(chance.random()), chance.gauss(0, drift)
    for cell, speed in speeds.items():
        repeat = len(cell.counted) + 1
        cell.counted[repeat] = Run(Status.OK, session=session, turns=int(cell.settings.paired))
        cell.samples["throughput"][repeat] = speed * math.exp(shared + chance.gauss(0, noise))


def run_until_known(speeds, chance, noise, drift):
    while due := {cell: speed for cell, speed in speeds.items() if len(cell.counted) < cell.planned.repeats}:
        run_together(due, chance, noise, drift)
        if all(len(cell.counted) == cell.planned.repeats for cell in speeds):
            for cell, further in further_repeats(list(speeds)).items():
                cell.planned.repeats += further


def coverage(estimates, truth):
    return sum(low <= truth <= high for _, low, high in estimates) / len(estimates)


@pytest.mark.parametrize(
    ("noise", "least"), [(0.01, 3), (0.02, 3), (0.03, 3), (0.05, 3), (0.02, 2), (0.035, 2)]
)
def test_with_stopping_the_interval_of_a_mean_covers_the_truth(entries, noise, least):
    planned, chance, found = (
        entries(f"{SWEEP % 1}, repeats: {{within: 2%, min: {least}}}"),
        random.Random(1),
        [],
    )
    for _ in range(TRIALS):
        (cell,) = unmeasured(planned)
        run_until_known({cell: 100}, chance, noise, drift=0)
        found.append(mean_interval(cell.values("throughput"), confidence=confidence_for(True)))
        assert found[-1].high <= 1.02 * found[-1].value or len(cell.counted) == 30
    print(f"coverage {coverage(found, 100 * math.exp(noise**2 / 2)):.1%}")
    assert coverage(found, 100 * math.exp(noise**2 / 2)) >= 0.93


@pytest.mark.parametrize(("repeats", "noise"), [("5", 0.03), ("{within: 3%}", 0.02), ("{within: 3%}", 0.035)])
def test_under_a_shared_drift_the_interval_of_a_ratio_covers_the_truth(entries, repeats, noise):
    planned, chance, found = (
        entries(f"{SWEEP % [1, 2]}, paired: true, repeats: {repeats}"),
        random.Random(2),
        [],
    )
    for _ in range(TRIALS):
        reference, cell = unmeasured(planned)
        run_until_known({reference: 100, cell: 150}, chance, noise, DRIFT)
        found.append(ratio_of(cell, reference).estimate)
    print(f"coverage {coverage(found, 1.5):.1%}")
    assert coverage(found, 1.5) >= 0.93
    assert sorted(each.high / each.value for each in found)[TRIALS // 2] < 1.06


def test_a_chained_ratio_covers_the_truth_although_the_machine_has_changed(entries):
    planned, chance, found = entries(f"{SWEEP % [1, 2, 3]}, paired: true"), random.Random(3), []
    for _ in range(TRIALS):
        partner, old, added = unmeasured(planned)
        for _ in range(4):
            run_together({partner: 100, old: 50}, chance, noise=0.03)
            run_together({partner: 70, added: 140}, chance, noise=0.03)
        found.append(ratio_of(added, old).estimate)
    print(f"coverage {coverage(found, 4):.1%}")
    assert 0.93 <= coverage(found, 4) < 0.99


def verdicts_of_ab(ratios, chance, noise, rounds=25):
    sides = [{"old": {}, "new": {}} for _ in ratios]
    verdicts = ["inconclusive"] * len(ratios)
    for number in range(1, rounds + 1):
        for side, ratio, verdict in zip(sides, ratios, verdicts, strict=True):
            if verdict == "inconclusive":
                shared = chance.gauss(0, DRIFT)
                for name, speed in (("old", 1), ("new", ratio)):
                    side[name][str(number)] = speed * math.exp(shared + chance.gauss(0, noise))
        if number > 1:
            samples = [
                Samples(
                    "",
                    [*s["old"].values()],
                    [*s["new"].values()],
                    True,
                    paired_ratio(s, "new", "old").difference,
                )
                for s in sides
            ]
            verdicts = [change.verdict for change in judge(samples, 0.03, in_rounds=True)]
    return verdicts


@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_ab_raises_few_false_alarms_over_twenty_cells(noise):
    chance = random.Random(4)
    alarms = sum("slower" in verdicts_of_ab([1] * 20, chance, noise, rounds=15) for _ in range(300))
    print(f"false alarms {alarms / 300:.1%}")
    assert alarms / 300 <= 0.05


def test_ab_finds_a_slowdown_under_drift():
    chance = random.Random(5)
    assert sum(verdicts_of_ab([0.92], chance, noise=0.02) == ["slower"] for _ in range(200)) >= 195


def test_turns_are_balanced_and_a_short_run_spreads_its_turns():
    for gains, expected in (({"a": 1 / 4, "b": 1 / 4}, "abbaabba"), ({"a": 1 / 2, "b": 1 / 8}, "abbbbabbbb")):
        progress, order = dict.fromkeys(gains, 0.0), ""
        for cell in turn_order(progress):
            order += cell
            progress[cell] += gains[cell]
        assert order == expected


@pytest.mark.parametrize(
    ("repeats", "message"),
    [
        ("{within: 0%}", "no percentage above 0"),
        ("{within: 2%, min: 5, max: 4}", "min 5 is above max 4"),
        ("{within: 2%, min: 1}", "greater than or equal to 2"),
        ("{withn: 2%}", "unknown key 'withn'. Did you mean 'within'"),
        ("{max: 5}", "'within' is missing"),
    ],
)
def test_a_precision_that_makes_no_sense_is_refused(entries, repeats, message):
    with pytest.raises(UserError, match=message):
        entries(f"command: x, repeats: {repeats}")
