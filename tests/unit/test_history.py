"""Steps in a history, by simulation and in the findings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_conclusions import HARDWARE, findings, shown

import trainmark
from trainmark.analysis.analyse import analyse
from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.compare.runs import compare_runs
from trainmark.analysis.history.change_points import find_steps
from trainmark.analysis.history.changes import FALSE_STEPS, find_changes
from trainmark.analysis.result import History
from trainmark.analysis.stats.estimate import Estimate
from trainmark.extract.extraction import extract
from trainmark.plan.build import make_plan
from trainmark.plan.target import cluster
from trainmark.report import text
from trainmark.report.finding import Gravity
from trainmark.report.sentences import comparison_text, history_details
from trainmark.report.sentences.history import history_findings
from trainmark.schema.files import RUNS_CSV, log_path
from trainmark.schema.run import Run
from trainmark.store import Store

NIGHTS, NOISE, TRIALS = 60, 0.03, 400


def judged(values, cells=1):
    history = History(None, "", [], list(map(Estimate, values)))
    find_changes(history, cells)
    return history


def slope(start, end, ratio):
    return ratio ** np.interp(np.arange(NIGHTS), (start, end), (0, 1))


def test_a_lasting_step_is_placed_within_a_night():
    random, placed = np.random.default_rng(1), 0
    for _ in range(TRIALS):
        night, values = random.integers(5, NIGHTS - 5), random.normal(100, 100 * NOISE, NIGHTS)
        values[night:] *= random.choice([0.9, 1.1])
        steps = judged(values).steps
        placed += len(steps) == 1 and abs(steps[0].position - night) <= 1
    print(f"placed: {placed / TRIALS:.1%}")
    assert placed >= 0.9 * TRIALS


def test_a_flat_history_raises_few_findings():
    random, alarms = np.random.default_rng(2), 0
    for _ in range(TRIALS):
        alarms += judged(random.normal(100, 100 * NOISE, NIGHTS)).has_changed
    print(f"alarms: {alarms / TRIALS:.1%}")
    assert alarms <= 0.05 * TRIALS


def test_a_machine_whose_nights_resemble_each_other_raises_few_findings():
    noise = np.random.default_rng(6).normal(0, 100 * NOISE, (TRIALS // 2, NIGHTS))
    for night in range(1, NIGHTS):
        noise[:, night] += 0.5 * noise[:, night - 1]
    alarms = sum(judged(100 + values).has_changed for values in noise)
    print(f"alarms under drift: {alarms / len(noise):.1%}")
    assert alarms <= 0.15 * len(noise)


def test_many_flat_histories_raise_no_more_findings_than_one():
    reports = np.random.default_rng(3).normal(100, 100 * NOISE, (40, 20, 30))
    alarms = sum(any(judged(cell, len(report)).has_changed for cell in report) for report in reports)
    print(f"reports with an alarm: {alarms / len(reports):.1%}")
    assert alarms <= 0.1 * len(reports)


def test_a_slow_decline_is_found_and_its_interval_holds_its_size():
    series = np.random.default_rng(4).normal(100, 100 * NOISE, (TRIALS // 4, NIGHTS)) * slope(
        0, NIGHTS - 1, 0.9
    )
    found = [trend.ratio for values in series if (trend := judged(values).trend)]
    held = sum(ratio.low <= 0.9 <= ratio.high for ratio in found)
    print(f"found: {len(found) / len(series):.1%}, held: {held / len(found):.1%}")
    assert len(found) >= 0.75 * len(series)
    assert held >= 0.93 * len(found)


def test_a_step_and_a_later_decline_are_told_apart():
    history = judged(
        np.random.default_rng(5).normal(100, 0.5, NIGHTS) * slope(14, 15, 0.8) * slope(30, 59, 0.9)
    )
    assert [(step.position, step.ratio) for step in history.steps] == [(15, pytest.approx(0.8, abs=0.01))]
    assert history.trend.start == pytest.approx(30, abs=2)
    assert history.trend.ratio.value == pytest.approx(0.9, abs=0.01)
    assert not history.latest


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
        assert "commit aaa -> bbb; driver none -> 9; host h1 -> h2" in said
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


def gravities(analysis):
    return [each.gravity for each in history_findings(analysis.sections[0])]


def told(*values, unit="samples/s"):
    """Return the one finding of a history with these values. The first night has the tag n1."""
    (section,) = nights(100).sections
    history = next(each for each in section.history if each.metric == "throughput")
    history.estimates = list(map(Estimate, values))
    history.results = [
        replace(history.results[0], tag=f"n{night}", started="", units={"throughput": unit})
        for night in range(1, len(values) + 1)
    ]
    find_changes(history, 1)
    (finding,) = history_findings(section)
    return finding


@pytest.mark.parametrize(
    ("levels", "gravity", "standing"),
    [
        ((1000, 100, 600), Gravity.DECLINE, "40.0% below its level from before tag n4: 600 against 1,000"),
        ((1000, 500, 950), Gravity.DECLINE, "5.0% below its level from before tag n4: 950 against 1,000"),
        ((1000, 800, 600), Gravity.DECLINE, "40.0% below its level from before tag n4: 600 against 1,000"),
        (
            (1000, 1500, 1200),
            Gravity.DECLINE,
            "20.0% below its level from before tag n7: 1,200 against 1,500",
        ),
        ((1000, 500, 998), Gravity.ROUTINE, "back at about its level from before tag n4: 998 against 1,000"),
        ((1000, 500, 1200), Gravity.ROUTINE, "20.0% above its level from before tag n4: 1,200 against 1,000"),
    ],
)
def test_a_history_is_bad_news_until_it_has_fully_recovered(levels, gravity, standing):
    finding = told(*np.repeat(levels, 3))
    opening, first, second = str(finding).split(" It ")
    assert finding.gravity is gravity
    assert opening.endswith(f"total throughput is now {standing} samples/s.")
    assert f"at tag n4, from {levels[0]:,} to {levels[1]:,} samples/s" in first
    assert f"at tag n7, from {levels[1]:,} to {levels[2]:,} samples/s" in second


def test_a_recovery_within_the_noise_is_a_full_one():
    assert told(103, 97, 100, 101, 50, 51, 49, 50, 96, 101, 98, 97).gravity is Gravity.ROUTINE


def test_a_slow_decline_that_a_step_makes_up_for_in_part_stays_bad_news():
    finding = told(*100 * slope(10, 30, 0.5) * slope(44, 45, 1.6))
    assert finding.gravity is Gravity.DECLINE
    assert "is now 20.0% below" in str(finding)
    assert "since" not in str(finding)


def test_a_level_that_the_latest_result_has_left_is_not_called_current():
    finding = told(1000, 1000, 1000, *[700] * 5, 1000)
    assert finding.gravity is Gravity.DECLINE
    assert "dropped by 30.0% at tag n4" in str(finding)
    assert "The latest result, of tag n9, is 42.9% above" in str(finding)


def test_a_throughput_that_is_a_time_is_called_slower_or_faster():
    slower, faster = (told(*np.repeat([100, after], 3), unit="ms/it") for after in (125, 80))
    assert (slower.gravity, faster.gravity) == (Gravity.DECLINE, Gravity.ROUTINE)
    assert "time taken rose by 25.0% (slower) since tag n4, from 100.0 to 125.0 ms/it" in str(slower)
    assert "time taken dropped by 20.0% (faster) since tag n4, from 100.0 to 80.0 ms/it" in str(faster)


def test_failures_under_one_tag_are_dated_by_the_first_attempt():
    shown("gpus: 1", [[100]], top="tag: old")
    (cell,) = (row.id for row in shown("gpus: 1", [[100]]).rows)
    Store().archive_runs(cell)
    for day in (1, 2, 3):
        Store().set_attempt_aside(cell, 1)
        Store().write_run(cell, 1, Run("failed", started=f"2999-01-0{day}T00:00:00+00:00"))
        log_path(cell, 1).write_text(f"day {day}")
    analysis = analyse(extract(make_plan(Path("c.yaml"), {}, cluster({})), Store()))
    said = text.markdown(analysis)
    assert "has failed since 2999-01-01, 3 times in a row. Its last good result is of tag old" in said
    assert "Nothing recorded differed" in said, "what a failed run lacks is no change"
    assert gravities(analysis) == [Gravity.FAILURE]
    logs = [dict(each.rows)["log"] for each in history_details.dialogs(analysis) if each.status]
    assert [Path(log).read_text() for log in logs] == ["day 1", "day 2", "day 3"]


def test_packages_are_listed_once_and_never_shown_as_hashes():
    old, new = (
        shown("gpus: [1, 2]", [[99, 101]] * 2, top=f"tag: v{version}", packages={"numpy": version}).tables[
            RUNS_CSV
        ]
        for version in ("2.1", "2.10")
    )
    assert old["software"].str.contains("numpy").sum() == 1

    def differences(old, new):
        return comparison_text.differences(compare_runs(old, new, Comparison("")))[1:]

    assert differences(old, new) == ["numpy 2.1 -> 2.10"]
    unlisted = old.assign(software=old["software"].str.replace("; installed=numpy 2.1", ""))
    assert differences(unlisted, new) == ["packages one set -> another (one table does not list them)"]


def test_other_hardware_is_no_part_of_the_history():
    nights(100, 101, 99)
    said = findings(nights(50, 51, 49, first=4, hardware=HARDWARE | {"cpu": "B"}))
    assert "dropped" not in said
    assert "Results from other hardware (A) are no part of the history" in said
