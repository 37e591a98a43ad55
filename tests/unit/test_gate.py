"""The regression gate, and the statistics under it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from trainmark.analysis.compare.comparison import Comparison, Verdict
from trainmark.analysis.compare.gate import Samples, judge
from trainmark.analysis.compare.runs import compare_runs
from trainmark.analysis.stats.intervals import holm, mean_interval, ratio_interval, repeats_needed
from trainmark.cli import app
from trainmark.messages.errors import UserError
from trainmark.report.sentences import comparison_text
from trainmark.store.tables.frames import read_table, write_table

TRIALS, NOISE, REPEATS, CELLS = 2000, 0.03, 5, 20
STEADY = [100, 100.5, 99.5]


def rows(values, tag="", status="ok", metric="throughput", **settings):
    cell = f"{settings}{tag}"
    shared = {"benchmark": "b", "cell": cell, "status": status, "metric": metric, "tag": tag, **settings}
    return [shared | {"repeat": str(n), "value": str(value)} for n, value in enumerate(values, start=1)]


def compare_rows(old, new, result):
    return compare_runs(*(pd.DataFrame(side).astype({"value": float}) for side in (old, new)), result)


def test_intervals_cover_the_truth_as_often_as_they_claim():
    draws = np.random.default_rng(1).normal(1, NOISE, (TRIALS, 2, REPEATS))
    means = [mean_interval(list(100 * one)) for one, _ in draws]
    ratios = [ratio_interval(list(360 * one), list(100 * other)) for one, other in draws]
    for estimates, truth in ((means, 100), (ratios, 3.6)):
        assert 0.93 <= np.mean([each.low <= truth <= each.high for each in estimates]) <= 0.97


def test_false_alarms_are_rare_and_a_slow_cell_is_caught():
    alarms = caught = 0
    for trial in np.random.default_rng(2).normal(100, 100 * NOISE, (TRIALS, CELLS, 2, REPEATS)):
        pairs = [Samples("", list(old), list(new)) for old, new in trial]
        alarms += any(change.verdict == "slower" for change in judge(pairs, 0.05))
        pairs[0] = Samples("", pairs[0][1], list(0.85 * trial[0, 1]))
        caught += judge(pairs, 0.05)[0].verdict == "slower"
    assert alarms <= 0.05 * TRIALS
    assert caught >= 0.9 * TRIALS


def test_the_detectable_slowdown_is_caught_about_four_times_in_five():
    trials = np.random.default_rng(3).normal(100, 100 * NOISE, (500, 2, REPEATS))
    slowdown = np.median([judge([Samples("", old, new)], 0.02)[0].detectable for old, new in trials])
    caught = [
        judge([Samples("", old, (1 - slowdown) * new)], 0.02)[0].verdict == "slower" for old, new in trials
    ]
    assert 0.7 <= np.mean(caught) <= 0.9


def test_holm_steps_down_and_stops():
    assert holm([0.04, 0.01, 0.02], 0.05) == {0, 1, 2}
    assert holm([0.04, 0.01, 0.03], 0.05) == {1}


def test_repeats_for_five_percent():
    assert repeats_needed(0.2, 0.05) == 64


@pytest.mark.parametrize(
    ("new", "verdict"),
    [([90, 90.5, 89.5], "slower"), ([110, 111, 109], "faster"), ([97, 97.5, 96.5], "same"),
     ([60, 100, 110], "inconclusive"), ([50], "inconclusive"), ([0, 0, 0], "broken")],
)  # fmt: skip
def test_verdicts(new, verdict):
    assert judge([Samples("", STEADY, new)], 0.05)[0].verdict == verdict


def test_a_longer_time_is_slower():
    old, new = rows(STEADY, metric="step_time"), rows([120, 121, 119], "new", metric="step_time")
    assert compare_rows(old, new, Comparison(title="", metric="step_time")).changes[0].verdict == "slower"


def test_a_name_of_two_minds_needs_a_unit_or_a_word():
    old, new = (rows(v, tag, metric="time_to_accuracy") for v, tag in ((STEADY, "a"), ([200, 201], "b")))
    with pytest.raises(UserError, match="--better"):
        compare_rows(old, new, Comparison(title="", metric="time_to_accuracy"))
    old, new = ([row | {"unit": "s"} for row in side] for side in (old, new))
    assert compare_rows(old, new, Comparison(title="", metric="time_to_accuracy")).count(Verdict.SLOWER) == 1


def test_logs_of_another_benchmark_are_no_partner():
    with pytest.raises(UserError, match="no cells match: old has b, and new has other"):
        compare_rows(
            rows(STEADY), [row | {"benchmark": "other"} for row in rows([1, 2])], Comparison(title="")
        )


def test_cells_match_whatever_their_tag_and_placement_but_the_same_placement_first():
    old = rows(STEADY, "a", model="m", partition="x") + rows([50, 51], "a", model="m", partition="y")
    new = rows([50, 51], "b", model="m", partition="y") + rows(STEADY, "b", model="m", partition="z")
    result = compare_rows(old, new, Comparison(title=""))
    assert [change.ratio for change in result.changes] == [1, 1]
    assert comparison_text.differences(result) == ["tag a -> b", "partition x, y -> y, z"]


def test_only_the_newest_hardware_counts():
    new = [
        row | {"hardware": f"cpu={cpu}", "started": cpu}
        for row, cpu in zip(rows([5, 100, 101], "n"), "abb", strict=True)
    ]
    assert compare_rows(rows(STEADY), new, Comparison(title="")).changes[0].repeats == (3, 2)


OLD = rows(STEADY, model="a") + rows(STEADY, model="b")


@pytest.mark.parametrize(
    ("new", "options", "status", "text"),
    [
        (rows(STEADY, "n", model="a") + rows(STEADY, "n", model="b"), "--strict", 0, "2 same"),
        (rows([80, 81, 79], "n", model="a"), "", 1, "1 slower, 1 missing"),
        (rows([80, 81, 79], "n", model="a"), "--threshold 30%", 2, "1 missing, 1 same"),
        (rows([80, 81, 79], "n", model="a"), "--threshold 30% --allow-missing", 0, "1 missing, 1 same"),
        (rows(STEADY, "n", model="a"), "--strict", 1, "1 missing"),
        (
            rows(STEADY, model="a") + rows(STEADY, "n", model="b"),
            "--strict",
            1,
            "both sides are the same runs",
        ),
        (rows([""], "n", "oom", "", model="a"), "", 1, "was ok, and now is oom"),
        (rows([*STEADY, 100], model="a"), "", 2, "both sides are the same runs"),
        (OLD, "", 2, "both sides are the same runs"),
        (rows(STEADY, "n", model="c"), "", 2, "old has b: model=a, b: model=b, and new has b: model=c"),
        (rows(STEADY, "n", model="a"), "--metric througput", 2, "Did you mean 'throughput'"),
        (rows(["1,5"], "n", model="a"), "", 2, "row 2: '1,5' is no number. It has a decimal comma"),
        (rows(STEADY, "n", model="a"), "--threshold lots", 2, "Give a percentage"),
        ([{"a": "1"}], "", 2, "has no column benchmark"),
    ],
)
def test_the_exit_status(new, options, status, text):
    write_table(Path("old/reports/runs.csv"), pd.DataFrame(OLD))
    write_table(Path("new.csv"), pd.DataFrame(new))
    result = CliRunner().invoke(app, ["compare", "old", "new.csv", *options.split()])
    assert (result.exit_code, text in result.output) == (status, True), result.output


def test_text_stays_text_in_a_table_and_comes_back_whole():
    texts = ["=1+1", "'=x", "-0.5", "--flag", "@a", "a\rb", "'plain"]
    write_table(Path("t.csv"), pd.DataFrame({"=name": texts}))
    assert Path("t.csv").read_bytes().decode().split("\n")[:5] == [
        "'=name",
        "'=1+1",
        "''=x",
        "-0.5",
        "'--flag",
    ]
    assert list(read_table(Path("t.csv"))["=name"]) == texts
