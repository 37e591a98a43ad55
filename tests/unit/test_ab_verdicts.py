"""What `trainmark ab` makes of recorded runs. No runner is started."""

import subprocess
from pathlib import Path

import pytest
from ab_tree import edited as edited
from ab_tree import tree as tree
from ab_tree import write

from project import RATE
from trainmark.analysis.compare.comparison import Comparison
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store
from trainmark.workflow import direct
from trainmark.workflow.ab.pairs import Pairing
from trainmark.workflow.ab.trial import compare_sides


def decide(pairing, monkeypatch, outcome, metric="", jobs=None):
    """Judge recorded runs. `outcome(side, command, repeat)` gives the status, log and wall time of each."""

    def record(job, invocation, deadline):
        if jobs is not None:
            jobs.append([Path(run.folder).name for run in job])
        for member in (run.member for run in job):
            store = Store(Path(member.folder))
            command = store.read_spec(member.cell).settings.command
            status, log, seconds = outcome(store.root.name, command, member.repeat)
            write(store.root, {log_path(member.cell, member.repeat): log})
            run = Run(status, started=now(), wall_time=seconds * (1 + member.repeat % 3 / 1000))
            store.write_run(member.cell, member.repeat, run)

    monkeypatch.setattr(direct, "run_job", record)
    results = compare_sides(pairing, Comparison("", metric), None, budget=600)
    verdicts = {change.label: change.verdict for result in results for change in result.changes}
    return verdicts, max(result.exit_status() for result in results)


@pytest.mark.parametrize(
    ("old", "new", "metric", "verdict"),
    [
        (("rate 1", 30), ("", 1), "", "broken"),
        (("rate 1", 30), ("", 20), "wall_time", "broken"),
        (("rate 1\nloss 1", 30), ("loss 1", 20), "loss", "broken"),
        (("loss 1", 30), ("", 20), "wall_time", "broken"),
        (("", 30), ("", 1), "", "broken"),
        (("", 30), ("", 15), "", "faster"),
        (("rate 1", 30), ("rate 30", 1), "wall_time", "faster"),
    ],
)
def test_a_program_that_stops_training_is_broken_and_a_fast_one_is_faster(
    edited, monkeypatch, old, new, metric, verdict
):
    metrics = {
        name: {"pattern": rf"{word} (\S+)", "optional": True}
        for name, word in [("throughput", "rate"), ("loss", "loss")]
    }
    pairing = edited.pair(command="train", metrics=metrics if old[0] else {})
    found = decide(pairing, monkeypatch, lambda side, *_: ("ok", *(old if side == "old" else new)), metric)
    assert found == ({"job": verdict}, int(verdict == "broken"))


@pytest.mark.parametrize(
    ("keys", "first_jobs"),
    [
        ({}, [["old", "new"], ["new", "old"]]),
        ({"setup": "pip install ."}, [["old"], ["new"], ["new"], ["old"]]),
    ],
)
def test_sides_alternate_and_take_turns_unless_they_install_themselves(edited, monkeypatch, keys, first_jobs):
    decide(edited.pair(command="train", **keys), monkeypatch, lambda *_: ("ok", "", 1), jobs=(jobs := []))
    assert jobs[: len(first_jobs)] == first_jobs


def test_each_benchmark_is_judged_by_its_own_metric(edited, monkeypatch):
    pairing = edited.pair({"name": "rate", "command": "a", "metrics": RATE}, {"name": "time", "command": "b"})

    def outcome(side, command, repeat):
        return "ok", f"rate {100 + repeat % 3 / 10}\n", 2 if (side, command) == ("new", "b") else 1

    assert decide(pairing, monkeypatch, outcome) == ({"rate": "same", "time": "slower"}, 1)


@pytest.mark.parametrize(("disturbed", "expected"), [(1, ("same", 0)), (99, ("inconclusive", 2))])
def test_a_round_under_other_load_is_repeated_and_is_never_broken(edited, monkeypatch, disturbed, expected):
    statuses = iter(["ok"] + ["invalid"] * disturbed)

    def outcome(side, command, repeat):
        status = next(statuses, "ok") if side == "new" else "ok"
        return status, "", 1 if status == "ok" else 4

    verdicts, status = decide(edited.pair(command="train"), monkeypatch, outcome)
    assert (verdicts["job"], status) == expected


@pytest.mark.parametrize(
    ("keys", "is_in_old_config", "is_new"),
    [
        ({"command": "sh mine.sh"}, False, True),
        ({"command": "added", "inputs": ["mine.sh"]}, False, True),
        ({"command": "sh mine.sh"}, True, False),
        ({"command": "added", "inputs": ["data"]}, False, False),
        ({"command": "added data"}, False, False),
    ],
)
def test_only_a_new_benchmark_may_lack_an_old_side(edited, monkeypatch, keys, is_in_old_config, is_new):
    edited.configure({"name": "job", "command": "train"}, {"name": "other", **keys})
    if is_in_old_config:
        subprocess.run(["git", "add", "-f", "bench.yaml"], check=True)
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "config"],
            check=True,
        )

    def outcome(side, command, repeat):
        return "failed" if side == "old" and command != "train" else "ok", "", 1

    expected = ({"job": "same"}, 0) if is_new else ({"job": "same", "other": "missing"}, 2)
    assert decide(edited.pair(), monkeypatch, outcome) == expected


def test_a_benchmark_that_the_change_has_removed_from_the_config_is_missing(edited, monkeypatch):
    edited.configure({"name": "job", "command": "train"}, {"name": "other", "command": "other"})
    subprocess.run(["git", "add", "-f", "bench.yaml"], check=True)
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "c"], check=True
    )
    found = decide(edited.pair({"name": "job", "command": "train"}), monkeypatch, lambda *_: ("ok", "", 1))
    assert found == ({"job": "same", "other": "missing"}, 2)


@pytest.mark.parametrize("skipped", [["old"], ["new"], ["old", "new"]])
def test_a_cell_that_is_skipped_on_one_side_is_not_tested(edited, monkeypatch, skipped):
    planned = edited.pair({"name": "job", "command": "train"}, {"name": "other", "command": "other"})
    for side in skipped:
        getattr(planned, side).plan.cells[1].skip_reason = "needs a GPU"
    found = decide(Pairing(planned.old, planned.new, planned.config), monkeypatch, lambda *_: ("ok", "", 1))
    assert found == (({"job": "same"}, 0) if skipped[1:] else ({"job": "same", "other": "missing"}, 2))


def test_a_round_without_a_verdict_gives_its_estimate(edited, monkeypatch, capsys):
    decide(
        edited.pair(command="train"), monkeypatch, lambda side, *_: ("ok", "", 13 if side == "new" else 10)
    )
    first = capsys.readouterr().err.splitlines()[0]
    assert first.startswith("Round 1: 1 inconclusive")
    assert first.endswith("Estimate so far: job +30.0%.")
