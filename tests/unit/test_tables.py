"""Tables that are cut, saved by a spreadsheet or huge, and text that must stay text on its way out."""

import csv
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import trainmark
from trainmark.analysis.analyse import analyse
from trainmark.cli import app, compare
from trainmark.extract.extraction import extract
from trainmark.messages.errors import UserError
from trainmark.plan.build import make_plan
from trainmark.plan.stored.plan_file import write_plan
from trainmark.plan.target import cluster
from trainmark.report.markdown_text import escape
from trainmark.schema.files import HISTORY_CSV, RATIOS_CSV, RUNS_CSV, SUMMARY_CSV, log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.store.tables import csv_reader
from trainmark.store.tables.frames import read_runs, write_tables
from trainmark.system.terminal import TRACEBACK

LABELS = ["@name", "\\@name", "red\x1b[31m\x07\x9b"]


def measure(values=(100, 200), tag="new", **keys):
    benchmark = {"name": "b", "command": "x {p}", "metrics": {"throughput": "(.+)"}, "tag": tag}
    benchmark |= keys or {"params": {"p": list(values)}}
    Path("c.yaml").write_text(json.dumps({"repeats": 2, "benchmarks": [benchmark]}))
    plan = make_plan(Path("c.yaml"), {}, cluster({}))
    for planned, value in zip(plan.cells, values, strict=True):
        Store().write_spec(planned.spec)
        for repeat in (1, 2):
            run = Run("ok", started=now(), wall_time=3.0, inherited_env=plan.inherited_env)
            Store().write_run(planned.id, repeat, run)
            log_path(planned.id, repeat).write_text(str(value + repeat / 10))
    write_plan(Store(), plan)
    write_tables(Store(), analyse(extract(plan, Store())).tables)


def invoke(*arguments):
    return CliRunner().invoke(app, list(arguments), color=True)


@pytest.mark.parametrize("table", [RUNS_CSV, SUMMARY_CSV, RATIOS_CSV, HISTORY_CSV], ids=str)
def test_load_refuses_a_table_wherever_it_was_cut(table):
    measure()
    whole = table.read_bytes()
    ends = [place + 1 for place, byte in enumerate(whole) if byte == ord("\n")]
    cuts = {0, 10, *(end - back for end in ends for back in (2, 3, 40))}
    if table in (RUNS_CSV, SUMMARY_CSV):  # which vouch for each other
        cuts |= {end - back for end in ends[:-1] for back in (0, 1)}
    for cut in cuts:
        table.write_bytes(whole[:cut])
        with pytest.raises(UserError, match=table.name):
            trainmark.load(".")


def test_compare_refuses_a_lone_table_that_ends_inside_a_run():
    measure(tag="old")
    Path("old.csv").write_text("".join(RUNS_CSV.read_text().splitlines(keepends=True)[:6]))
    measure()
    result = invoke("compare", "old.csv", ".")
    assert (result.exit_code, "old.csv is damaged" in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    ("encoding", "delimiter", "line_end", "last"),
    [("utf-8-sig", ";", "\r\n", "\r\n"), ("utf-16", "\t", "\r\n", ""), ("utf-8", ",", "\n", "")],
)
def test_a_table_reads_the_same_as_a_spreadsheet_or_an_editor_saves_it(encoding, delimiter, line_end, last):
    measure()
    before, rows = read_runs(RUNS_CSV), list(csv.reader(RUNS_CSV.read_text().splitlines()))
    lines = (delimiter.join(f'"{field}"' for field in row) for row in rows)
    RUNS_CSV.write_bytes((line_end.join(lines) + last).encode(encoding))
    assert read_runs(RUNS_CSV).equals(before)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_a_table_in_another_encoding_is_refused_with_the_remedy(encoding):
    measure(tag="naïve")
    RUNS_CSV.write_bytes(RUNS_CSV.read_text().encode(encoding))
    with pytest.raises(UserError, match=r"runs.csv is not UTF-8 text: .* Save it as UTF-8"):
        read_runs(RUNS_CSV)


@pytest.mark.parametrize(
    ("stored", "today"),
    [
        (
            "warnings,reduce,software,trainmark_reduce,trainmark_warnings",
            "param_warnings,param_reduce,software,reduce,warnings",
        ),
        ("reduce,software", "param_reduce,software"),
        ("warnings", "param_warnings"),
        ("software,reduce,warnings", "software,reduce,warnings"),
        ("fp16_allreduce,software", "framework,fp16_allreduce,software"),
    ],
)
def test_the_columns_of_an_earlier_release_get_todays_names(stored, today):
    row = "b,c,1,ok,throughput,5" + ",x" * len(stored.split(","))
    Path("old.csv").write_text(f"benchmark,cell,repeat,status,metric,value,{stored}\n{row}\n")
    assert ",".join(read_runs(Path("old.csv")).columns[6:]) == today


def test_a_blank_row_is_passed_over_and_a_row_of_totals_is_refused():
    rows = "benchmark,cell,repeat,status,metric,value\nb,c,1,ok,throughput,5\n  \n"
    Path("old.csv").write_text(rows)
    assert list(read_runs(Path("old.csv"))["value"]) == [5]
    Path("old.csv").write_text(f"{rows}Total,,1,,,5\n")
    with pytest.raises(UserError, match="names no cell"):
        read_runs(Path("old.csv"))


def test_a_table_of_gigabytes_is_refused_unread():
    measure()
    os.truncate(RUNS_CSV, 3 * 10**9)  # sparse, so it takes no room
    result = invoke("compare", str(RUNS_CSV), str(RUNS_CSV))
    assert (result.exit_code, "limit of 1 GB" in result.output) == (2, True), result.output
    with pytest.raises(UserError, match="limit of 1 GB"):
        trainmark.load(".")


def test_our_own_runs_are_read_beyond_the_limit(monkeypatch):
    measure()
    monkeypatch.setattr(csv_reader, "_MOST_BYTES", SUMMARY_CSV.stat().st_size)
    assert len(read_runs(RUNS_CSV)) == 8
    with pytest.raises(UserError, match="larger than the limit"):
        read_runs(RUNS_CSV.rename("alone.csv"))


@pytest.mark.parametrize(("error", "text"), [(MemoryError, "out of memory"), (KeyError, "internal error")])
@pytest.mark.parametrize("command", ["compare", "ab"])
def test_a_crash_in_a_gate_does_not_read_as_slower(command, error, text, monkeypatch):
    def crash(*_):
        raise error

    monkeypatch.delenv(TRACEBACK, raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(compare, "parse_share", crash)
    result = invoke(command, "old", "new")
    assert (result.exit_code, text in result.output) == (2, True), result.output
    assert len(result.output.splitlines()) == 1


def test_a_label_stays_text_in_tables_files_and_the_terminal():
    cases = [{"label": label, "params": {"p": f"{label}{n}"}} for n, label in enumerate(LABELS)]
    measure([1, 2, 3], tag="old", cases=cases)
    RUNS_CSV.rename("old.csv")
    measure([1, 2, 3], cases=cases)
    reported, compared = invoke("report").output, invoke("compare", "old.csv", ".").output
    assert list(trainmark.load(".").summary["label"].unique()) == LABELS
    (plot,) = Path("reports/plots").glob("*comparison.svg")
    ElementTree.parse(plot)
    written = [path.read_text() for path in (plot, Path("reports/summary.md"), Path("reports/index.html"))]
    for text in (reported, compared, invoke("plan", "c.yaml").output, invoke("list").output, *written):
        assert not {"\x1b", "\x07", "\x9b"} & set(text)
        assert "\\@name" in text and "\\\\@name" not in text and r"red\x1b[31m\x07\x9b" in text


@pytest.mark.parametrize(
    ("text", "markdown"),
    [("by @name, 1 CPU", "by `@name`, 1 CPU"), ("\\@name", "`\\@name`"), ("a|@b *c*", r"a\|\@b \*c\*")],
)
def test_markdown_notifies_nobody_and_shows_each_character(text, markdown):
    assert escape(text) == markdown
