"""`trainmark compare` on tables that could lead it to a wrong verdict."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from trainmark.cli import app
from trainmark.config.metrics.units import conversion, direction
from trainmark.store.tables.frames import write_table

STEADY, HALF, DOUBLE = [100, 100.5, 99.5], [50, 50.5, 49.5], [200, 201, 199]


def cell(values, benchmark="b", metric="throughput", unit="", better="", **settings):
    """A value that is a word is the status of a repeat without numbers."""
    shared = {"benchmark": benchmark, "cell": f"{benchmark}{settings}", "command": "x"} | settings
    rows = []
    for repeat, value in enumerate(values, start=1):
        row = shared | {"repeat": repeat, "status": value}
        if not isinstance(value, str):
            row |= {"status": "ok", "metric": metric, "value": value, "unit": unit, "better": better}
        rows.append(row)
    return rows


def compare(old, new, *options):
    for name, rows in (("old", old), ("new", new)):
        columns = list(dict.fromkeys(["metric", "value", "started", *(key for row in rows for key in row)]))
        write_table(
            Path(f"{name}.csv"), pd.DataFrame([row | {"started": name} for row in rows], columns=columns)
        )
    result = CliRunner().invoke(app, ["compare", "old.csv", "new.csv", *options])
    assert not isinstance(result.exception, Exception), result.exception
    return result.exit_code, result.output


OTHER = cell(STEADY, "other", command="y")


@pytest.mark.parametrize(
    ("new", "status", "text"),
    [
        (["failed"] * 5, 1, "broken: 4 of 5 repeats ok before, and 0 of 5 repeats ok now; failed"),
        (["oom"] * 5, 1, "broken: 4 of 5"),
        ([100, 101, *["timeout"] * 3], 1, "broken: 4 of 5 repeats ok before, and 2 of 5"),
        ([*STEADY, "failed", "failed"], 0, "same: old: 4 of 5 repeats ok; new: 3 of 5 repeats ok"),
    ],
)
def test_a_cell_that_was_partial_can_break(new, status, text):
    code, output = compare(cell([*STEADY, 100, "failed"]) + OTHER, cell(new) + OTHER)
    assert (code, text in output) == (status, True), output


def test_many_repeats_show_a_smaller_rise_in_failures():
    old = cell(STEADY * 13 + ["failed"])
    assert compare(old, cell(STEADY * 10 + ["failed"] * 10))[0] == 1
    assert compare(old, cell(STEADY * 12 + ["failed"] * 4))[0] == 0


def test_a_cell_that_lost_its_metric_is_broken():
    code, output = compare(cell(STEADY) + OTHER, cell(STEADY, metric="wall_time") + OTHER)
    assert (code, "it had a throughput, and has none now" in output) == (1, True)


@pytest.mark.parametrize("options", [[], ["--better", "higher"]])
def test_direction_and_unit_are_each_cells_own(options):
    def both(values):
        return cell(STEADY, "up", "score", "points", "higher") + cell(values, "down", "score", "ms", "lower")

    code, output = compare(both(STEADY), both(DOUBLE), "--metric", "score", *options)
    assert code == 1
    assert "| down | slower | 100.0 ms | 200.0 ms |" in output
    assert "| up | same | 100.0 points |" in output


def test_a_name_that_holds_time_is_not_taken_for_one():
    def halved(unit, *options):
        old, new = (cell(values, metric="realtime_fps", unit=unit) for values in (STEADY, HALF))
        return compare(old, new, "--metric", "realtime_fps", *options)

    assert halved("")[0] == 2
    assert "Pass --better" in halved("")[1]
    for code, output in (halved("frames/s"), halved("fps"), halved("", "--better", "higher")):
        assert (code, "1 slower" in output) == (1, True)


@pytest.mark.parametrize(
    ("name", "unit", "better"),
    [("step_time", "", "lower"), ("runtime", "", "lower"), ("timesteps", "", None), ("uptime", "", None),
     ("throughput", "s/it", "lower"), ("memory_traffic", "GB/s", "higher"), ("free_memory", "", None),
     ("samples_per_energy", "", None), ("loss_scale", "", None), ("val_loss", "", "lower"),
     ("throughput", "seconds per step", "lower"), ("throughput", "Secs/batch", "lower"),
     ("runtime_fps", "", None), ("runtime_samples_per_second", "", None), ("memory_gbps", "Gbps", "higher"),
     ("time_per_step", "", "lower")],
)  # fmt: skip
def test_a_direction_is_known_or_left_open(name, unit, better):
    assert direction(name, unit, None) == better


@pytest.mark.parametrize("saved", [("1.00E-04", "2.0", "TRUE"), ("0,0001", "2,0", "True")])
def test_a_baseline_that_a_spreadsheet_saved_still_matches(saved):
    def grid(values, lr, size, flag):
        return cell(values, lr=lr, size=size, flag=flag) + cell(STEADY, lr="0.5", size="7", flag="false")

    code, output = compare(grid(STEADY, *saved), grid(HALF, "1e-4", "2", "true"))
    assert (code, "1 slower, 1 same" in output, "nothing that was recorded" in output) == (1, True, True)


def test_values_that_differ_only_in_spelling_stay_two_cells():
    old = cell(STEADY, version="1.1") + cell(HALF, version="1.10")
    assert "2 same" in compare(old, old[::-1])[1]


def test_a_changed_command_is_matched_by_its_place_in_the_grid():
    old = cell(STEADY, lr="1") + cell(DOUBLE, lr="2")
    new = cell(STEADY, lr="2", command="x --slow") + cell(STEADY, lr="1", command="x --slow")
    code, output = compare(old + OTHER, new + OTHER)
    assert code == 1
    assert "| b: lr=2 | slower: command changed | 200.0 | 100.0 |" in output
    assert "- command x -> x --slow" in output


def test_commands_that_are_an_axis_are_known_by_their_program():
    old = cell(STEADY, command="python a.py") + cell(STEADY, command="python b.py")
    new = cell(HALF, command="python a.py --slow") + cell(HALF, command="python c.py")
    assert "1 slower, 1 missing" in compare(old, new)[1]


@pytest.mark.parametrize("command", ["python3 -u %s.py", "python3 -m pkg.%s", "python train.py --model %s"])
def test_a_flag_can_be_added_to_every_command_of_an_axis(command):
    old = cell(STEADY, command=command % "a") + cell(DOUBLE, command=command % "b")
    new = cell(STEADY, command=command % "b" + " --slow") + cell(HALF, command=command % "a" + " --slow")
    assert compare(old, new)[1].count("slower: command changed | ") == 2


def test_another_value_of_an_axis_is_no_partner():
    old, new = (cell(STEADY, lr="1") + cell(values, lr=lr) for values, lr in ((STEADY, "2"), (HALF, "3")))
    assert "1 missing, 1 same" in compare(old, new)[1]


def test_units_are_converted_or_named():
    old = cell([900, 901, 899], metric="latency", unit="ms")
    code, output = compare(old, cell([2, 2.01, 1.99], metric="latency", unit="s"), "--metric", "latency")
    assert (code, "| slower | 0.9000 | 2.000 |" in output, "old (s)" in output) == (1, True, True)
    code, output = compare(cell(STEADY, unit="images/s"), cell(HALF, unit="tokens/s"))
    assert (code, "the unit changed from images/s to tokens/s" in output) == (2, True)
    assert conversion("samples/min", "samples/s") == pytest.approx(1 / 60)
    assert conversion("GiB", "MiB") == 1024


def test_the_same_runs_are_known_under_an_id_that_has_lost_its_secret():
    compare([row | {"cell": "t-Zq9-0123456789ab"} for row in cell(STEADY)], OTHER)
    Path("new.csv").write_text(Path("old.csv").read_text().replace("Zq9", "hidden"))
    result = CliRunner().invoke(app, ["compare", "old.csv", "new.csv"])
    assert (result.exit_code, "the same runs" in result.output) == (2, True)
