"""A report gives no value, ratio or passed check that its runs cannot support."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trainmark.analysis.analyse import analyse
from trainmark.cli import app
from trainmark.extract.extraction import extract
from trainmark.extract.runs.conformance import refuse_nonconforming
from trainmark.extract.runs.run import extract_run
from trainmark.extract.stored.machines import join_machines
from trainmark.plan.build import make_plan
from trainmark.plan.stored.plan_file import write_plan
from trainmark.plan.target import cluster
from trainmark.report import text
from trainmark.report.render import render
from trainmark.report.sentences import remarks
from trainmark.report.sentences.findings import benchmark_findings
from trainmark.schema.files import INDEX_HTML, RATIOS_CSV, SUMMARY_CSV, log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.store.tables.frames import write_tables
from trainmark.workflow.rounds import Rounds

STEADY, DOUBLE = [99, 100, 101], [199, 200, 201]


def configure(keys, repeats, top="", target=None):
    keys += f", repeats: {repeats}, metrics: {{throughput: {{pattern: 'rate (.+)', unit: img/s}}}}"
    Path("c.yaml").write_text(f"{top}\nbenchmarks: [{{name: b, command: 'x {{p}} {{workers}}', {keys}}}]")
    return make_plan(Path("c.yaml"), {}, target)


def store(plan, cell, results, **record):
    """A result is a throughput, or the status of a run without one. A pending run is not stored."""
    Store().write_spec(cell.spec)
    for repeat, result in enumerate(results, start=1):
        if result != "pending":
            status = result if isinstance(result, str) else "ok"
            fields = {"hardware": plan.hardware, "inherited_env": plan.inherited_env} | record
            Store().write_run(cell.id, repeat, Run(status, "", now(), **fields))
            log_path(cell.id, repeat).write_text(f"rate {result}")


def report(plan):
    analysis = analyse(extract(plan, Store()))
    write_tables(Store(), analysis.tables)
    return analysis


def on_a_cluster(keys, results, top="", gpus=""):
    """`gpus` has a letter for the model of each cell's GPU."""
    plan = configure(keys, len(results[0]), top, cluster({}))
    for cell, own, gpu in zip(plan.cells, results, gpus or "A" * len(results), strict=True):
        store(plan, cell, own, hardware={"cpu": "Xeon", "gpu": gpu})
    return report(plan)


def summary(analysis, metric):
    table = analysis.tables[SUMMARY_CSV]
    return list(table["value"][table["metric"] == metric])


def objections(analysis):
    return list(map(str, analysis.objections))


def findings(analysis):
    return " ".join(map(str, benchmark_findings(analysis.sections[0]).all))


def test_a_cell_most_of_whose_runs_failed_has_no_value():
    keys = "gpus: [1, 2], expect: oom, checks: [{metric: throughput, min: 1}]"
    analysis = on_a_cluster(keys, [[*STEADY, 100, 100], [200, 201, "oom", "oom", "oom"]])
    assert (summary(analysis, "throughput"), summary(analysis, "speedup")) == ([100], [])
    assert analysis.tables[RATIOS_CSV].empty
    assert [row.status for row in analysis.rows] == ["ok", "oom"]
    assert "2 of 5 repeats are ok, too few for a value" in text.terminal(analysis)
    assert objections(analysis) == ["1 check failed"]
    assert {history.cell for history in analysis.sections[0].history} == {analysis.rows[0]}


@pytest.mark.parametrize("others", [["pending"] * 3, ["interrupted"] * 3, ["failed", "failed", "pending"]])
def test_runs_that_have_not_ended_take_no_value_away(others):
    analysis = on_a_cluster("gpus: 1", [[99, 101, *others]])
    assert (analysis.rows[0].status, summary(analysis, "throughput")) == ("partial", [100])


@pytest.mark.parametrize(
    ("check", "results", "said"),
    [
        ("metric: throughput, min: 150", [STEADY, [99, 100, 9000]], "is 100.0 img/s in the median"),
        ("metric: throughput, max: 150", [STEADY, [1, 200, 201]], "is 200.0 img/s in the median"),
        ("metric: speedup, min: 1.5", [STEADY, [99, 100, 9000]], "is 1.000 x in the median"),
        ("metric: scaling_efficiency, min: 70", [[1, 100, 101], STEADY], "is 50.00 % in the median"),
    ],
)
def test_one_absurd_repeat_passes_no_check(check, results, said):
    analysis = on_a_cluster(f"gpus: [1, 2], checks: [{{{check}, where: {{gpus: 2}}}}]", results)
    assert (analysis.exit_status, objections(analysis)) == (1, ["1 check failed"])
    assert said in text.terminal(analysis)


@pytest.mark.parametrize(
    ("wheres", "failed"), [(["{}"], 0), (["{device: gpu}"], 1), (["{device: gpu}", "{device: cpu}"], 1)]
)
def test_a_check_that_names_only_skipped_cells_fails(wheres, failed):
    checks = ", ".join(f"{{metric: throughput, min: 1, where: {where}}}" for where in wheres)
    plan = configure(f"device: [cpu, gpu], checks: [{checks}]", 3)
    store(plan, plan.cells[0], STEADY)
    analysis = report(plan)
    assert (len(analysis.sections[0].failed_checks), analysis.exit_status) == (failed, failed)
    assert ("the cell is skipped" in text.terminal(analysis)) == bool(failed)


def test_cells_on_other_hardware_are_neither_divided_nor_ranked():
    analysis = on_a_cluster("params: {p: [a, b, c]}", [STEADY, DOUBLE, DOUBLE], gpus="ABB")
    assert summary(analysis, "throughput") == [100, 200, 200]
    assert analysis.tables[RATIOS_CSV].empty
    assert "fast" not in findings(analysis)
    assert "(Xeon, A; Xeon, B), so there is no ratio" in text.terminal(analysis)


def test_series_on_other_hardware_are_not_ranked():
    results = [STEADY, DOUBLE, STEADY, [149, 150, 151]]
    analysis = on_a_cluster("params: {p: [a, b]}, gpus: [1, 2]", results, gpus="AABB")
    assert summary(analysis, "speedup") == [1, 2, 1, 1.5]
    assert "measured scaling" not in findings(analysis)


@pytest.mark.parametrize("axis", ["partition", "constraint", "nodelist", "gpu_type"])
def test_an_axis_of_machines_compares_them(axis):
    analysis = on_a_cluster(f"{axis}: [a, b]", [STEADY, DOUBLE], gpus="AB")
    assert list(analysis.tables[RATIOS_CSV]["ratio"]) == [2]
    assert f"{axis}=b, 1 GPU is fastest" in findings(analysis)
    assert not remarks.warnings(analysis)


ENVIRONMENTS = "gate: true\nenvironments: {a: {}, b: {}}"


def test_the_gate_does_not_pass_across_hardware():
    analysis = on_a_cluster("environment: [a, b]", [STEADY, STEADY], ENVIRONMENTS, gpus="AB")
    assert (analysis.exit_status, analysis.comparisons[0].changes[0].ratio) == (2, None)


def test_a_gate_whose_environments_share_no_cell_does_not_pass():
    keys = "cases: [{environment: a, params: {p: 1}}, {environment: b, params: {p: 2}}]"
    assert on_a_cluster(keys, [STEADY, STEADY], ENVIRONMENTS).exit_status == 2


def test_the_gate_passes_what_has_not_changed_and_misses_what_was_dropped():
    on_a_cluster("params: {p: [a, b]}", [STEADY, STEADY])
    Path("reports/runs.csv").rename("old.csv")
    gate = "gate: true\nbaseline: old.csv"
    plan = configure("params: {p: [a, b]}", 3, gate, cluster({}))
    assert report(plan).exit_status == 0
    store(plan, plan.cells[1], STEADY, hardware={"cpu": "Xeon", "gpu": "A"})
    assert report(plan).exit_status == 0
    dropped = report(configure("params: {p: b}", 3, gate, cluster({})))
    assert (dropped.exit_status, "--config allow_missing=true" in text.terminal(dropped)) == (2, True)
    assert (
        report(configure("params: {p: b}", 3, f"{gate}\nallow_missing: true", cluster({}))).exit_status == 0
    )


def test_a_failed_check_goes_before_a_gate_that_could_not_tell():
    keys = "environment: [a, b], checks: [{metric: throughput, min: 500}]"
    assert on_a_cluster(keys, [[100], [100]], ENVIRONMENTS).exit_status == 1


def with_a_stale_baseline(keys="", top=""):
    """The cell with one worker ran when the machine had other cores."""
    plan = configure(f"device: cpu, workers: [1, 2]{keys}", 3, f"rerun_stale: false\n{top}")
    if not Store().repeats(plan.cells[0].id):
        store(plan, plan.cells[0], STEADY, hardware=plan.hardware | {"cores": 999})
        store(plan, plan.cells[1], DOUBLE)
    return report(Rounds(plan, Store()).plan)


def test_a_stale_cell_keeps_its_numbers_and_is_marked_wherever_they_are():
    analysis = with_a_stale_baseline()
    assert ([row.status for row in analysis.rows], analysis.exit_status) == (["stale", "ok"], 0)
    assert (summary(analysis, "throughput"), summary(analysis, "speedup")) == ([100, 200], [])
    assert analysis.tables[RATIOS_CSV].empty
    assert "fast" not in findings(analysis)
    for shown in (text.terminal(analysis), text.markdown(analysis), render(analysis)[INDEX_HTML]):
        assert "1 CPU worker (stale)" in shown


def test_a_stale_cell_passes_no_check_and_no_gate():
    checked = with_a_stale_baseline(", checks: [{metric: throughput, min: 1}]")
    assert (checked.exit_status, objections(checked)) == (1, ["1 check failed"])
    Path("reports/runs.csv").rename("old.csv")
    gated = with_a_stale_baseline(top="gate: true\nbaseline: old.csv")
    assert (gated.exit_status, objections(gated)) == (2, ["the gate could not test 1 cell"])


def test_a_cell_that_only_the_old_tag_has_is_missing():
    for tag, values in (("old", "[a, b]"), ("new", "a")):
        plan = configure(f"params: {{p: {values}}}", 3, f"tag: {tag}", cluster({}))
        for cell in plan.cells:
            store(plan, cell, STEADY)
    write_plan(Store(), plan)
    result = CliRunner().invoke(app, ["compare", "old", "new"])
    assert (result.exit_code, "1 missing, 1 same" in result.output) == (2, True)
    assert CliRunner().invoke(app, ["compare", "old", "new", "--allow-missing"]).exit_code == 0


def two_folders(monkeypatch, *, revisions=(5, 5), is_copy=False):
    parts, root = [], Path.cwd()
    for name, results, revision in zip("ab", (STEADY, DOUBLE), revisions, strict=True):
        if is_copy and parts:
            shutil.copytree(root / "a", root / name)
        (root / name).mkdir(exist_ok=True)
        monkeypatch.chdir(root / name)
        (cell,) = (plan := configure("gpus: 1", 3, target=cluster({}))).cells
        cell.spec = replace(cell.spec, revision=revision)
        if not Store().repeats(cell.id):
            store(plan, cell, results, hardware={"cpu": name})
        parts.append((root / name, extract(plan, Store())))
    return analyse(join_machines(parts, root))


@pytest.mark.parametrize(
    ("how", "ratios", "said"),
    [
        ({}, [2], "b against a: 2.00×"),
        ({"revisions": (5, 6)}, [], "method has changed"),
        ({"is_copy": True}, [], "the same runs"),
    ],
)
def test_folders_compare_their_machines_and_nothing_else(monkeypatch, how, ratios, said):
    analysis = two_folders(monkeypatch, **how)
    assert list(analysis.tables[RATIOS_CSV]["ratio"]) == ratios
    assert said in findings(analysis)


def test_an_empty_flag_is_no_other_method():
    analysis = on_a_cluster("params: {p: ['', --amp]}", [STEADY, DOUBLE])
    assert list(analysis.tables[RATIOS_CSV]["ratio"]) == [2]


def test_a_strategy_that_failed_a_conformance_check_has_no_numbers(plan):
    planned = plan("benchmarks: [{name: b, model: mnist_mlp, strategy: [single, mirrored], repeats: 1}]")
    runs = [(cell, extract_run(cell, 1, Store())) for cell in planned.cells]
    for _, run in runs:
        run.detail.status, run.numbers = "ok", {"throughput": (100, "samples/s")}
    (check,) = (each for each in planned.conformance if each.benchmark == "mirrored")
    store(planned, check, [1])
    log_path(check.id, 1).write_text("Check mean of gradients: failed, [3.] for 1.5\n")
    refuse_nonconforming(runs, planned, Store())
    assert [(run.detail.status, bool(run.numbers)) for _, run in runs] == [("ok", True), ("invalid", False)]
    assert "conformance --config rerun=mirrored" in runs[1][1].detail.reason
