"""`trainmark.load` and the Snakemake module, with the code of their page in the manual."""

import re
import shutil
import sys

import pandas as pd
import pytest
import yaml

import trainmark
from project import RATE, ROOT, Project, finish
from trainmark.messages.errors import UserError

PAGE = (ROOT / "docs/python.md").read_text()
SWEEP = {
    "name": "NA",
    "command": "echo rate $(({workers} * 10 + {repeat})) {mode} {version} {lr} {stamp}",
    "params": {"mode": ["=1+1", "b"], "version": "1.10", "lr": "1e-4", "stamp": "20241226083100123"},
    "workers": [1, 2],
    "metrics": RATE,
}
SECOND_MODULE = """
module other:
    snakefile: trainmark.snakefile()
    config: {"benchmarks": [{"name": "x", "command": "true"}]}

use rule * from other as other_*

"""


def example(language):
    return PAGE.split(f"```{language}\n")[1].split("```")[0]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("python") / "my-benchmarks")
    project.configure(SWEEP, {"name": "absent", "command": "true", "gpus": 4096}, repeats=2, tag="007")
    project.measure()
    return project


def test_the_tables_are_typed_and_unescaped(measured):
    results = trainmark.load(measured.folder)
    assert list(results.runs) == list(measured.rows("runs")[0])
    assert list(results.summary) == list(measured.rows("summary")[0])
    row = results.summary.query("metric == 'throughput' and workers == 2").iloc[0]
    assert list(row[["benchmark", "mode", "version", "tag", "lr", "n", "value"]]) == [
        "NA",
        "=1+1",
        "1.10",
        "007",
        1e-4,
        2,
        21.5,
    ]
    assert row["stamp"] == "20241226083100123"
    assert results.summary.query("global_batch_size > 32").empty
    assert (results.runs["ended"] - results.runs["started"]).max().total_seconds() > 0
    assert results.summary.query("status == 'skipped'")["value"].isna().all()


def test_results_without_a_report_give_the_same_tables_and_stay_as_they_are(measured, tmp_path):
    shutil.copytree(measured / "results", tmp_path / "results")
    for name in ("runs", "summary"):
        pd.testing.assert_frame_equal(
            *(getattr(trainmark.load(f), name) for f in (tmp_path, measured.folder))
        )
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_a_folder_without_results_is_named(tmp_path):
    with pytest.raises(UserError, match="has no results/ in it"):
        trainmark.load(tmp_path)
    (tmp_path / "last-week.csv").touch()
    with pytest.raises(UserError, match="is a file"):
        trainmark.load(tmp_path / "last-week.csv")


def test_results_of_an_earlier_release_have_their_warnings():
    summary = trainmark.load(ROOT / "tests/stored/format-1").summary
    assert summary["warnings"].str.contains("spreads by 29%").any()


def test_the_manuals_pivot_table_and_plot(measured):
    parent = Project(measured.folder.parent)
    without_tensorflow = "import sys; sys.modules.update(tensorflow=None, keras=None)\n"
    output = finish(parent.spawn(sys.executable, "-c", without_tensorflow + example("python")), passes=True)
    assert re.search(r"\n2 +21\.5 +21\.5\n", output)
    assert (parent / "speeds.png").stat().st_size > 10_000


def as_module(project, benchmark, *options, snakefile=None, passes=True):
    own = {"repeats": 1, "defaults": {"device": "cpu"}, "benchmarks": [benchmark]}
    (project / "config.yaml").write_text(yaml.safe_dump({"theirs": 1, "trainmark": own}))
    handlers = "\nonstart:\n    print('their start')\n\nonerror:\n    print('their error')\n"
    (project / "Snakefile").write_text((snakefile or example("snakemake")) + handlers)
    return project.snakemake("--cores", "2", *options, passes=passes)


def test_the_manuals_module_reaches_the_report(project):
    output = as_module(project, SWEEP, "--config", "tag=1.10", "theirs=2")
    assert "their start" in output
    assert "machine=1" in re.search(r"rule fastest:.*?resources: ([^\n]*)", output, re.S)[1]
    assert (project / "fastest.txt").read_text() == "21.0\n"
    assert {row["tag"] for row in project.rows("summary")} == {"1.10"}
    records = project.records()
    as_module(project, SWEEP | {"workers": 1}, "--config", "tag=1.10")
    assert (project / "fastest.txt").read_text() == "11.0\n"
    assert project.records() == records


def test_a_module_sets_the_exit_status_and_can_be_current(project):
    snakefile = (
        example("snakemake").split("rule all")[0] + re.search(r"module bench.*bench_\*\n", PAGE, re.S)[0]
    )
    snakefile += "use rule render_report from bench as bench_render_report with:\n    message: 'theirs'\n"
    assert "their error" in as_module(
        project, SWEEP | {"command": "false {workers} {mode}"}, snakefile=snakefile, passes=False
    )
    assert "4 failed" in project.page()
    as_module(project, SWEEP, snakefile=snakefile)
    assert "Nothing to be done" in as_module(project, SWEEP, snakefile=snakefile)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'config: config["trainmark"]',
            "config: config",
            "the module's config: theirs: unknown key 'theirs'",
        ),
        ('    config: config["trainmark"]\n', "", "the module has no config"),
        ("    config: config[", '    prefix: "sub"\n    config: config[', "Remove its prefix"),
        ("rule fastest:", f"{SECOND_MODULE}rule fastest:", "can include the module once"),
    ],
)
def test_a_module_that_cannot_work_is_refused(project, old, new, message):
    assert message in as_module(
        project, SWEEP, snakefile=example("snakemake").replace(old, new), passes=False
    )


def test_a_run_rule_can_wait_for_all_of_the_module(project):
    snakefile = example("snakemake").replace(
        '"reports/summary.csv", "reports/index.html"', "rules.bench_all.input"
    )
    as_module(project, SWEEP, snakefile=snakefile)
    assert (project / "fastest.txt").read_text() == "21.0\n"
