"""A report is current only while its sources are as they were before it read them."""

from pathlib import Path

import pytest

from trainmark.schema.files import INDEX_HTML, log_path
from trainmark.workflow import freshness

CONFIG = r"""
benchmarks:
  - {name: old, logs: "{task}-{repeat}.log", metrics: {throughput: 'rate (\S+)'}}
  - {name: new, command: "echo rate 100", metrics: {throughput: 'rate (\S+)'}}
baseline: accepted.csv
"""
SCRATCH = Path("scratch")


@pytest.fixture
def planned(plan):
    for name in ("a-1.log", "accepted.csv"):
        Path(name).write_text("rate 100\n")
    made = plan(CONFIG)
    for path in (log_path(made.cells[1].id, 1), INDEX_HTML):
        path.parent.mkdir(parents=True)
        path.write_text("rate 100\n")
    return made


@pytest.fixture(params=["an outside log", "the baseline", "a result"])
def source(request, planned):
    result = log_path(planned.cells[1].id, 1)
    return Path({"an outside log": "a-1.log", "the baseline": "accepted.csv"}.get(request.param, result))


def test_a_report_stays_current_until_it_is_changed(planned):
    freshness.note_sources(planned, SCRATCH)
    freshness.stamp_report(planned, "passed", SCRATCH)
    assert freshness.current_summary(planned) == "passed"
    INDEX_HTML.write_text("another page")
    assert freshness.current_summary(planned) is None


def test_a_source_that_changes_before_the_stamp_is_written_outdates_the_report(planned, source):
    freshness.note_sources(planned, SCRATCH)
    source.write_text("rate 100\nrate 300\n")
    freshness.stamp_report(planned, "passed", SCRATCH)
    assert freshness.current_summary(planned) is None


def test_a_change_within_one_tick_of_the_clock_outdates_the_report(planned, source, monkeypatch):
    state, tick = freshness._state, source.stat().st_ctime_ns
    monkeypatch.setattr(freshness.time, "time_ns", lambda: tick)
    monkeypatch.setattr(freshness, "_state", lambda path: (found := state(path)) and (*found[:2], tick))
    freshness.note_sources(planned, SCRATCH)
    freshness.stamp_report(planned, "passed", SCRATCH)
    assert freshness.current_summary(planned) == "passed"
    source.write_text("rate 300\n")
    assert freshness.current_summary(planned) is None
