"""What a comparison judges of timed commands, and the files that `--json` and `--junit` write of it."""

import json
from pathlib import Path

import pytest
from junitparser import JUnitXml
from test_verdicts import HALF, OTHER, STEADY, cell, compare

from trainmark.analysis.analyse import analyse
from trainmark.analysis.compare.speed import TimedRun, speeds
from trainmark.extract.extraction import extract
from trainmark.plan.build import make_plan
from trainmark.plan.target import cluster
from trainmark.report.result_formats import CellResult, Result, as_json
from trainmark.report.sentences.findings import benchmark_findings
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store

ONLY_STEPS = """\
trainmark.timed: Warm-up: 9 steps, settled
trainmark.timed: Timed: 100 steps, 2.000000 s
trainmark.timed: Step time: 20 ms
trainmark.timed: Step rate: 50 per second
"""


def timed(step=20, samples=8, length=None, between=None, shapes="[8, 32]", seconds=2, ends=1):
    """Return the rows of three runs, as our clock gives them. Times are in milliseconds."""
    metrics = {"steps_per_second": (1000 / step, "steps/s"), "step_time": (step, "ms")}
    metrics["total_training_time"] = seconds, "s"
    if samples:
        metrics |= {"throughput": (1000 * samples / step, "samples/s"), "samples_per_step": (samples, "")}
    if length:
        metrics["tokens_per_second"] = 1000 * (samples or 8) * length / step, "tokens/s"
    if between is not None:
        metrics |= {"between_epochs_time": (between, "ms"), "epoch_ends": (ends, "")}
    return [
        row | {"software": f"step shapes={shapes}"}
        for name, (value, unit) in metrics.items()
        for row in cell([value * noise for noise in (1, 1.001, 0.999)], metric=name, unit=unit)
    ]


def judged(old, new, *options):
    """Return the JSON and the Markdown, once the exit status and both files are seen to agree."""
    status, text = compare(old, new, "--json", "out.json", "--junit", "out.xml", *options)
    result, junit = json.loads(Path("out.json").read_text()), JUnitXml.fromfile("out.xml")
    assert status == result["exit_status"] == (1 if junit.failures else 2 if junit.errors else 0), text
    return result, text


@pytest.mark.parametrize(
    ("old", "new", "verdict", "metric", "ratio", "words"),
    [
        ({"between": 0}, {"between": 20}, "slower", "throughput", 0.5, "100% of the loss is between epochs"),
        ({"between": 20}, {"between": 20, "step": 30}, "slower", "throughput", 0.8, "includes the time"),
        ({"between": 20}, {"between": 10, "step": 30}, "same", "throughput", 1, "20 -> 10 ms"),
        ({}, {"samples": 16, "step": 40, "shapes": "[16, 32]"}, "same", "throughput", 1, ""),
        ({"length": 32}, {"length": 32, "step": 40}, "slower", "throughput", 0.5, ""),
        ({"length": 32}, {"length": 16, "step": 40}, "slower", "tokens_per_second", 0.25, "total tokens -75"),
        # Less padding, and more.
        ({"length": 32}, {"length": 8, "step": 10}, "inconclusive", "tokens_per_second", 0.5, "2.00 in"),
        ({"length": 8}, {"length": 32, "step": 80}, "inconclusive", "tokens_per_second", 1, "0.25 in"),
        ({"length": 32}, {"length": 32, "samples": None}, "same", "tokens_per_second", 1, ""),
        ({}, {"samples": None}, "same", "steps_per_second", 1, ""),
        ({"samples": None}, {"samples": None, "step": 40}, "slower", "steps_per_second", 0.5, "steps/s"),
        # One side saw no end of an epoch.
        ({}, {"between": 0.01}, "same", "throughput", 1, ""),
        ({}, {"between": 20}, "inconclusive", "throughput", 1, "raise `seconds`"),
        ({"between": 20}, {}, "inconclusive", "throughput", 1, "only one side reached"),
        ({"between": 1}, {"step": 40, "seconds": 1}, "slower", "throughput", 0.5, "the steps alone"),
        ({}, {"between": 20, "ends": 5}, "inconclusive", "throughput", 1, "only one side reached"),
    ],
)  # fmt: skip
def test_timed_commands_are_judged_by_their_whole_time_in_a_common_unit(
    old, new, verdict, metric, ratio, words
):
    result, text = judged(timed(**old), timed(**new))
    (found,) = result["cells"]
    assert (found["verdict"], found["metric"], found["ratio"]) == (
        verdict,
        metric,
        pytest.approx(ratio, 1e-3),
    )
    assert result["exit_status"] == {"same": 0, "slower": 1, "inconclusive": 2}[verdict]
    assert words in text.replace("\\", "")


@pytest.mark.parametrize(("old", "new"), [("[8, 32]", "[4, 32]"), ("unknown", "unknown"), ("[8]", "unknown")])
def test_steps_that_may_differ_get_no_ratio_unless_the_user_asks(old, new):
    sides = timed(samples=None, shapes=old), timed(samples=None, shapes=new, step=10)
    result, text = judged(*sides)
    assert (result["exit_status"], result["cells"][0]["ratio"], "samples: N" in text) == (2, None, True)
    assert judged(*sides, "--metric", "steps_per_second")[0]["verdict"] == "faster"


@pytest.mark.parametrize(
    ("batches", "workers", "is_ranked"), [("88", 1, True), ("84", 1, False), ("88", 2, False)]
)
def test_a_report_shows_steps_without_samples_and_ranks_only_those_that_are_alike(
    batches, workers, is_ranked
):
    cases = f"[{{command: a}}, {{command: b, workers: {workers}}}]"
    Path("c.yaml").write_text(f"benchmarks: [{{name: b, device: cpu, repeats: 1, cases: {cases}}}]")
    plan = make_plan(Path("c.yaml"), {}, cluster({}))
    for planned, batch in zip(plan.cells, batches, strict=True):
        Store().write_spec(planned.spec)
        run = Run("ok", started=now(), inherited_env=plan.inherited_env, timed=True, step_shapes=f"[{batch}]")
        Store().write_run(planned.id, 1, run)
        log_path(planned.id, 1).write_text(ONLY_STEPS)
    (section,) = analyse(extract(plan, Store())).sections
    assert (section.main_metrics[0], section.rows[0].headline) == ("steps_per_second",) * 2
    assert bool(section.rows[1].ratios) == is_ranked
    assert ("not ranked" not in " ".join(map(str, benchmark_findings(section).all))) == is_ranked


def test_a_run_that_saw_no_end_of_an_epoch_does_not_pass_for_a_fast_one():
    without, with_an_end = ({"steps_per_second": 50, **more} for more in ({}, {"between_epochs_time": 20}))
    found = speeds([{1: TimedRun(with_an_end), 2: TimedRun(without)}])
    assert (found.values, found.between_epochs, found.refusal) == ([{1: 25}], (20,), None)


def test_the_json_has_the_new_side_with_its_intervals():
    (found,) = judged(timed(), timed(step=40))[0]["cells"]
    assert found["value"] == pytest.approx(200)
    assert found["ci_low"] < 200 < found["ci_high"]
    assert found["ratio_low"] < 0.5 < found["ratio_high"]
    assert (found["unit"], found["tokens_per_step"], found["why"]) == ("samples/s", None, [])
    assert found["samples_per_step"] == pytest.approx(8)


@pytest.mark.parametrize(
    ("new", "options", "verdict", "status"),
    [
        (cell(HALF), [], "slower", 1),
        (cell(["failed"] * 3), [], "broken", 1),
        ([], [], "missing", 2),
        ([], ["--allow-missing"], "same", 0),
        (cell([70, 95, 115]), [], "inconclusive", 0),
        (cell([70, 95, 115]), ["--strict"], "inconclusive", 1),
    ],
)
def test_the_files_agree_with_the_exit_status(new, options, verdict, status):
    result, _ = judged(cell(STEADY) + OTHER, new + OTHER, *options)
    assert (result["verdict"], result["exit_status"], len(result["cells"])) == (verdict, status, 2)


def test_a_name_stays_text():
    name = '<a href="x">&é\x1b'
    assert judged(cell(STEADY, name), cell(HALF, name))[0]["cells"][0]["name"].startswith(name[:-1])
    ((case,),) = JUnitXml.fromfile("out.xml")
    assert case.name == '<a href="x">&é\\x1b'


def test_an_error_replaces_the_files_of_an_earlier_call():
    assert judged(cell(STEADY), cell(STEADY))[0]["verdict"] == "same"
    result, _ = judged(cell(STEADY), cell(STEADY), "--threshold", "much")
    assert (result["verdict"], result["cells"], "--threshold" in result["error"]) == (
        "inconclusive",
        [],
        True,
    )


@pytest.mark.parametrize("path", ["nowhere/out.xml", ".", "old.csv", "out.json"])
def test_a_bad_path_is_refused_and_nothing_is_lost(path):
    Path("out.json").write_text('{"verdict": "same"}')
    status, text = compare(cell(STEADY), cell(STEADY), "--json", "out.json", "--junit", path)
    assert (status, f"--junit cannot write {path}" in text, "| b |" in text) == (2, True, False)
    assert json.loads(Path("out.json").read_text())["exit_status"] == 2
    assert "throughput" in Path("old.csv").read_text()


def test_a_number_that_json_cannot_hold_is_null():
    cells = [CellResult("a", None, value=float("nan"), ratio_high=float("inf"))]
    (found,) = json.loads(as_json(Result(None, 0, cells)))["cells"]
    assert (found["value"], found["ratio_high"]) == (None, None)
