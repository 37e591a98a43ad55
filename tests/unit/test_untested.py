"""`trainmark compare` passes only what it has tested."""

import pytest
from test_verdicts import DOUBLE, HALF, OTHER, STEADY, cell, compare

from trainmark.analysis.compare.gate import Samples, judge

A100, H100 = "cpu=Xeon; cores=8; gpu=A100", "cpu=Xeon; cores=8; gpu=H100"


def stale(rows):
    return [row | {"status": "stale"} for row in rows]


@pytest.mark.parametrize(
    ("old", "new", "cause", "remedy", "can_be_dropped"),
    [
        (cell([100]), cell([10]), "needs two repeats", "--config repeats=5", False),
        (cell([100]), cell([100]), "needs two repeats", "--config repeats=5", False),
        (cell(STEADY), cell([20, 60, 130]), "over 15% worse", "--config repeats=6", False),
        (cell(STEADY), cell([50, 51, 1e6]), "over 15% worse", "--config repeats=6", False),
        (cell(STEADY, unit="ms"), cell([80, 130, 200], unit="ms"), "over 15% worse", "repeats=6", False),
        (cell(STEADY, unit="img/s"), cell(STEADY, unit="words/s"), "unit changed", "the same unit", False),
        (cell(STEADY, hardware=A100), cell(DOUBLE, hardware=H100), "Xeon, H100", "--across-hardware", False),
        (cell(STEADY, software="revision=5"), cell(HALF, software="revision=6"), "5 to 6", "release", False),
        (cell(STEADY), stale(cell(HALF)), "the new result is stale", "rerun_stale=true", False),
        (stale(cell(STEADY)), cell(STEADY), "the old result is stale", "Measure the old side", False),
        (cell(STEADY), cell(["invalid"] * 3, hardware="disturbed=yes"), "other programs", "Stop them", False),
        (cell(STEADY), [], "no single new cell", "Run one config", True),
        (cell(STEADY, metric="latency"), cell(DOUBLE, metric="latency"), "neither side", "metric", True),
        (cell(["failed"] * 3), cell(["failed"] * 3), "0 of 3 repeats ok", "Fix what fails", True),
        (cell([100, 101, *["failed"] * 3]), cell(STEADY), "2 of 5 repeats ok", "Fix what fails", True),
    ],
)  # fmt: skip
def test_a_cell_that_was_not_tested_exits_with_2(old, new, cause, remedy, can_be_dropped):
    code, output = compare(old + OTHER, new + OTHER)
    assert (code, output.splitlines()[0]) == (2, "## Could not tell in 1 of 2 cells"), output
    assert cause in output
    assert remedy in output.partition("Not tested:")[2]
    assert ("--allow-missing" in output) == can_be_dropped
    assert compare(old + OTHER, new + OTHER, "--allow-missing")[0] == (0 if can_be_dropped else 2)


def test_a_slowdown_goes_before_a_cell_that_was_not_tested():
    code, output = compare(cell([100]) + OTHER, cell([100]) + cell(HALF, "other", command="y"))
    assert (code, output.startswith("## Slower in 1 of 2 cells")) == (1, True)


def test_a_noisy_cell_that_does_not_look_slow_passes_unless_strict():
    assert compare(cell(STEADY), cell([70, 95, 115]))[0] == 0
    assert compare(cell(STEADY), cell([70, 95, 115]), "--strict")[0] == 1


@pytest.mark.parametrize("status", ["skipped", "oom"])
def test_a_cell_that_can_run_on_neither_side_does_not_block(status):
    code, output = compare(cell([status] * 3) + OTHER, cell([status] * 3) + OTHER)
    assert (code, output.startswith("## No change beyond 5% in 1 cell")) == (0, True)


def test_machines_are_compared_only_when_that_is_asked_for():
    old, new = cell(DOUBLE, hardware=H100), cell(STEADY, hardware=A100)
    code, output = compare(old, new)
    assert (code, "-50" in output) == (2, False)
    code, output = compare(old, new, "--across-hardware")
    assert (code, "-50.0%" in output) == (1, True)
    assert compare(cell(STEADY, hardware=A100.replace("8", "16")), new)[0] == 0
    assert compare(cell(STEADY, hardware=""), new)[0] == 0


def test_a_cell_that_lost_its_value_to_failures_is_broken():
    code, output = compare(cell([*STEADY, "failed", "failed"]), cell([100, 101, *["failed"] * 3]))
    assert (code, "has none now, with 2 of 5 repeats ok" in output) == (1, True)


@pytest.mark.parametrize("rounds", [1, 2])
def test_too_few_rounds_ask_for_a_larger_budget(rounds):
    (change,) = judge([Samples("", STEADY[:rounds], HALF[:rounds])], 0.05, in_rounds=True)
    assert (change.blocks_gate, str(change.reason)) == (True, "needs 3 rounds. Raise --budget.")


def test_a_warning_of_both_sides_is_said_once():
    old, new = (cell(STEADY, software="", warnings=f"Others took up to {load}% of it.") for load in (9, 63))
    output = compare(old, new)[1]
    assert (output.count("Others took"), "Both sides: Others took up to 63%" in output) == (
        1,
        True,
    )
