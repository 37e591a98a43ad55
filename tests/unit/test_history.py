"""Steps in a history, by simulation and in the findings."""

from pathlib import Path

import numpy as np
import pytest
from test_conclusions import HARDWARE, findings, shown

import trainmark
from trainmark.analysis.history.change_points import find_steps, latest_departure
from trainmark.analysis.history.changes import FALSE_DEPARTURES, FALSE_STEPS
from trainmark.report import text

NIGHTS, NOISE, TRIALS = 60, 0.03, 400


def test_a_lasting_step_is_placed_within_a_night():
    random, placed = np.random.default_rng(1), 0
    for _ in range(TRIALS):
        night, values = random.integers(5, NIGHTS - 5), random.normal(100, 100 * NOISE, NIGHTS)
        values[night:] *= random.choice([0.9, 1.1])
        steps = find_steps(list(values), FALSE_STEPS)
        placed += len(steps) == 1 and abs(steps[0].position - night) <= 1
    print(f"placed: {placed / TRIALS:.1%}")
    assert placed >= 0.9 * TRIALS


def test_a_flat_history_raises_few_findings():
    random, alarms = np.random.default_rng(2), 0
    for _ in range(TRIALS):
        values = list(random.normal(100, 100 * NOISE, NIGHTS))
        steps = find_steps(values, FALSE_STEPS)
        alarms += bool(steps or latest_departure(values, steps, FALSE_DEPARTURES))
    print(f"alarms: {alarms / TRIALS:.1%}")
    assert alarms <= 0.05 * TRIALS


def test_one_bad_night_is_no_step():
    assert find_steps([100, 101, 99, 100, 50, 101, 99, 100], FALSE_STEPS) == []


def nights(*rates, first=1, **record):
    for night, rate in enumerate(rates, start=first):
        analysis = shown("gpus: 1", [[rate - 1, rate + 1]], top=f"tag: n{night}", **record)
    return analysis


def test_a_step_is_named_with_its_tag_its_size_and_what_differed():
    nights(100, 101, 99, 100, git={"commit": "aaa"}, hosts=["h1"])
    analysis = nights(
        80, 81, 79, first=5, git={"commit": "bbb"}, hosts=["h2"], hardware=HARDWARE | {"driver": "9"}
    )
    for said in (findings(analysis), text.markdown(analysis)):
        assert "total throughput dropped by 20.0% since tag n5" in said
        assert "commit aaa → bbb; driver none → 9; host h1 → h2" in said
    header = Path("reports/history.csv").read_text().partition("\n")[0]
    assert header.startswith("benchmark,cell,tag,started,metric,unit,n,value,ci_low,ci_high,change")
    history = trainmark.load().history
    assert list(history["value"]) == [100, 101, 99, 100, 80, 81, 79]
    assert history.set_index("tag")["change"].dropna().to_dict() == {"n5": pytest.approx(0.8, rel=1e-3)}


def test_the_last_night_alone_is_not_called_a_step():
    said = findings(nights(100, 101, 99, 100, 100, 70))
    assert "30.0% below the level before" in said
    assert "dropped" not in said


def test_a_step_of_two_nights_is_said_once():
    said = findings(nights(100, 100, 100, 50, 50))
    assert ("dropped by 50.0%" in said, "One result cannot tell" in said) == (True, False)


def test_other_hardware_is_no_part_of_the_history():
    nights(100, 101, 99)
    said = findings(nights(50, 51, 49, first=4, hardware=HARDWARE | {"cpu": "B"}))
    assert "dropped" not in said
    assert "Results from other hardware (A) are no part of the history" in said
