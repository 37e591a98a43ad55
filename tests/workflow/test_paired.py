"""Cells that take turns."""

import os
import shutil
import signal
import statistics
from datetime import datetime
from itertools import groupby

import numpy as np
import psutil
import pytest
from scipy import stats

import trainmark
from project import CLOCK, RATE, Project, loops, wait_until

CELLS = ("a 10 background", "b 20 large", "c 40")
# Long enough for about six turns each.
ON_TEST_CLOCK = {"env": {"TEST_CLOCK": "1"}, "seconds": 1.5}


def by_name(project):
    """The records of each cell of tests/loop.py."""
    found = {}
    for key, record in project.records().items():
        found.setdefault(key.split("-who_")[1][0], {})[key] = record
    return found


@pytest.fixture(scope="module")
def first_pass(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("paired") / "project")
    project.configure(loops(*CELLS, timeout=20, **ON_TEST_CLOCK), repeats=3)
    project.output = project.measure()
    return project


@pytest.fixture
def measured(first_pass, tmp_path):
    return first_pass.copy_to(tmp_path / "copy")


def test_cells_take_turns_in_a_balanced_order_and_the_others_are_stopped(first_pass):
    turns = [name for name, _ in groupby(line[0] for line in (first_pass / "trace").read_text().splitlines())]
    records = first_pass.records().values()
    # The background thread of `a` writes every 10 ms, and would cut each turn of the others into ten.
    assert len(turns) <= sum(record["turns"] + 2 for record in records)
    assert "abcbabc" in "".join(turns)
    assert all(record["turns"] >= 2 for record in records)
    assert len({record["session"] for record in records}) == 3


def test_time_and_memory_are_each_cells_own(first_pass):
    peaks = {
        name: max(r["cpu_memory_peak"] for r in runs.values()) for name, runs in by_name(first_pass).items()
    }
    assert peaks["b"] > 256 > 2 * max(peaks["a"], peaks["c"])
    last = max(first_pass.records().values(), key=lambda record: record["ended"])
    together = [r for r in first_pass.records().values() if r["session"] == last["session"]]
    span = datetime.fromisoformat(last["ended"]) - min(datetime.fromisoformat(r["started"]) for r in together)
    assert sum(record["wall_time"] for record in together) < span.total_seconds()


def test_ratios_come_from_the_repeats_log_ratios(first_pass):
    results = trainmark.load(first_pass.folder)
    rates = results.runs.query("metric == 'throughput'").pivot(index="repeat", columns="cell", values="value")
    assert list(results.ratios["who"]) == list(CELLS[1:])
    for row in results.ratios.itertuples():
        logs = np.log(rates[row.cell] / rates[row.reference])
        ends = np.exp(stats.t.interval(0.95, 2, logs.mean(), stats.sem(logs)))
        assert (row.ratio, row.ci_low, row.ci_high) == pytest.approx((np.exp(logs.mean()), *ends))
        assert (row.n, row.paired) == (3, True)
    assert list(results.ratios["ratio"]) == pytest.approx([0.5, 0.25], rel=0.1)
    assert "The cells took turns" in first_pass.output
    assert "drift of the machine" in first_pass.page()


def test_an_added_cell_is_measured_with_one_partner_and_chained_through_it(measured):
    before = measured.records()
    measured.configure(loops("d 5", *CELLS, **ON_TEST_CLOCK), repeats=3)
    assert "as the partner of a cell that is due" in measured.trainmark("plan", "bench.yaml")
    measured.run()
    assert before.items() <= measured.records().items()
    assert {name: len(runs) for name, runs in by_name(measured).items()} == {"a": 6, "b": 3, "c": 3, "d": 3}
    ratios = {row["who"][0]: row for row in measured.rows("ratios")}
    assert {(row["n"], row["paired"]) for row in ratios.values()} == {("3", "true")}
    rates = {}
    for row in measured.rows("runs", metric="throughput"):
        rates.setdefault(row["who"][0], []).append(float(row["value"]))
    mean = statistics.geometric_mean
    chained = mean(rates["c"]) / mean(rates["a"][:3]) * mean(rates["a"][3:]) / mean(rates["d"])
    assert float(ratios["c"]["ratio"]) == pytest.approx(chained)
    assert "Nothing to be done" in measured.run()


def test_a_bad_ending_costs_the_partners_nothing(project):
    cells = ("a 10", "b 10 crash", "c 10 hang", "d 10 greedy", "e 10 oom", "f 20")
    project.configure(loops(*cells, timeout=6, seconds=1))
    project.measure(passes=False)
    rows = {row["who"][0]: row for row in project.rows("summary")}
    endings = ["ok", "failed", "timeout", "ok", "oom", "ok"]
    assert [row["status"] for row in rows.values()] == endings
    assert "It took no turns, because it ran out of memory beside its partners" in rows["d"]["warnings"]
    assert "attempts ok" not in project.page()
    assert {r["who"][0]: r["paired"] for r in project.rows("ratios")} == {"d": "false", "f": "true"}
    assert not project.leftovers()


def test_a_program_without_timed_runs_by_itself_and_the_report_says_why(project):
    plain = {"name": "plain", "command": "echo rate {x}{repeat}", "params": {"x": [1, 2]}, "metrics": RATE}
    project.configure(plain, repeats=2, defaults={"device": "cpu", "paired": True})
    assert "It took no turns, because its program does not call trainmark.timed" in project.measure()
    row = project.row("ratios")
    assert (float(row["ratio"]), row["paired"]) == (pytest.approx(21.5 / 11.5), "false")


def test_speedups_checks_and_the_gate_use_the_paired_intervals(project):
    # The machine is half as fast in each repeat, for all cells alike.
    command = "{python} drift.py $((SLOWDOWN * 5 * 2 ** {repeat}))"
    shutil.copy(CLOCK, project.folder)
    (project / "drift.py").write_text(
        "import clock, itertools, random, sys, trainmark\n"
        "for _ in trainmark.timed(itertools.count(), samples=10):\n"
        "    clock.advance(int(sys.argv[1]) / 1000 * random.uniform(0.96, 1.04))"
    )
    project.configure(
        {
            "name": "drift",
            "command": f'test -n "$SLOW" && SLOWDOWN=2 || SLOWDOWN=1; {command}',
            "environment": ["old", "new"],
            "launcher": "srun",
            "workers": [1, 2],
            "seconds": 0.5,
            "warmup": 1,
            "checks": [{"metric": "speedup", "where": {"workers": 2}, "min": 1.5}],
        },
        environments={"old": {}, "new": {"prefix": "env SLOW=1"}},
        defaults={"device": "cpu", "paired": True},
        repeats=4,
        gate=True,
    )
    output = project.measure(passes=False)
    assert "Not passed: the gate found 2 regressions." in output
    speedup = project.row("summary", metric="speedup", workers="2", environment="old")
    assert 1.6 < float(speedup["ci_low"]) < float(speedup["ci_high"]) < 2.5


# The job's guard and its conductor, then a cell's guard and its runner.
@pytest.mark.parametrize(
    ("depth", "number"),
    [(0, signal.SIGINT), (0, signal.SIGKILL), (2, signal.SIGKILL), (2, signal.SIGTERM), (4, signal.SIGKILL)],
)
def test_no_process_stays_stopped_after_a_signal(project, depth, number):
    project.configure(loops("a 10", "b 10", seconds=4, command=f"(setsid sleep 600 &); {loops()['command']}"))
    workflow = project.start()
    wait_until(lambda: (project / "trace").exists() and "b 0 30" in (project / "trace").read_text())
    victim = psutil.Process(workflow.pid)
    for _ in range(depth):
        victim = victim.children()[0]
    os.kill(victim.pid, number)
    workflow.communicate(timeout=120)
    wait_until(lambda: not project.leftovers(), seconds=30)
    statuses = sorted(record["status"] for record in project.records().values())
    assert statuses == ["interrupted", "ok" if depth == 4 else "interrupted"]
