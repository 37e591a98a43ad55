"""What a run gets from the runner."""

import json
import os
from itertools import pairwise

import pytest

from project import BIN, RATE, ROOT, Project, finish, wait_until
from trainmark.system import machine

# Watches, from inside a timed run, what else the workflow does.
PROBE = """\
import json, os, sys, time, psutil
me = psutil.Process()
snakemake = next(p for p in me.parents() if any(word.endswith("/snakemake") for word in p.cmdline()))
started, others = time.time(), set()
time.sleep(0.3)
switches = snakemake.num_ctx_switches().voluntary
while time.time() < started + 1.5:
    others |= set(snakemake.children(recursive=True)) - {me, *me.parents()}
    time.sleep(0.02)
seen = {
    "span": [started, time.time()], "others": len(others), "arguments": sys.argv[1:],
    "wakeups": snakemake.num_ctx_switches().voluntary - switches,
    "cores": sorted(os.sched_getaffinity(0)), "env": dict(os.environ),
}
print(json.dumps(seen), file=open("seen", "a"))
print("rate 1")
"""


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("probed"))
    (project / "probe.py").write_text(PROBE)
    probe = {
        "command": "{python} probe.py {workers} {repeat} {seed}",
        "workers": [1, 2],
        "inputs": "probe.py",
    }
    project.configure({"name": "probe", **probe, "seed": 10, "env": {"MINE": "r{repeat}"}}, repeats=3)
    finish(project.start(), passes=True)
    project.seen = [json.loads(line) for line in (project / "seen").read_text().splitlines()]
    return project


def test_no_timed_run_overlaps_another_job(probed):
    assert len(probed.seen) == 6
    assert all(first["span"][1] < second["span"][0] for first, second in pairwise(probed.seen))
    assert [seen["others"] for seen in probed.seen] == [0] * 6


def test_snakemake_sleeps_while_a_run_is_timed(probed):
    assert min(seen["wakeups"] for seen in probed.seen[2:]) == 0


def test_repeats_are_interleaved_and_seeded(probed):
    rounds = [[seen["arguments"] for seen in probed.seen[i : i + 2]] for i in (0, 2, 4)]
    for number, arguments in enumerate(rounds, start=1):
        assert sorted(arguments) == [[workers, str(number), str(10 + number)] for workers in "12"]
    assert rounds[0][0][0] != rounds[1][0][0] != rounds[2][0][0]


def test_a_run_is_pinned_and_gets_its_own_environment(probed):
    for seen in probed.seen:
        workers, repeat, _ = seen["arguments"]
        assert seen["cores"] == sorted(machine.usable_cores()[: int(workers)])
        assert (seen["env"]["MINE"], seen["env"]["CUDA_VISIBLE_DEVICES"]) == (f"r{repeat}", "")


def test_a_run_records_its_provenance(probed):
    for record in probed.records().values():
        assert record["format_version"] == 1
        assert "probe.py" in record["command"]
        assert record["hosts"] == [os.uname().nodename]
        assert record["hardware"]["cpu"] and record["software"]["python"]
        assert record["started"] < record["ended"]
        assert record["wall_time"] > 1.5


def test_more_workers_than_cores_run_and_are_marked(project):
    many = len(machine.usable_cores()) + 1
    project.configure(
        {"name": "many", "command": "echo rate {workers}", "workers": [1, many], "metrics": RATE}
    )
    assert "Oversubscribed" in project.trainmark("run", "bench.yaml", "--cores", "1")
    assert project.value("throughput", workers=str(many)) == many
    assert not project.rows("summary", metric="speedup")


def test_the_working_directory_can_be_elsewhere(project, tmp_path):
    project.configure({"name": "where", "command": "touch here {run_dir}/there"})
    (project / "json.py").write_text("raise SystemExit('a file of the user shadowed a module')")
    options = ["-s", ROOT / "Snakefile", "-d", project.folder, "--configfile", "../project/bench.yaml", "-c2"]
    finish(Project(tmp_path / "outside").spawn(BIN / "snakemake", *options), passes=True)
    assert project.statuses() == {"where": "ok"}
    assert (project / "here").exists()
    assert list(project.folder.glob("results/*/r1/there"))


def test_a_second_workflow_on_the_machine_waits_its_turn(tmp_path):
    first, second = Project(tmp_path / "first"), Project(tmp_path / "second")
    first.env = second.env = {"TRAINMARK_MACHINE_LOCK": str(tmp_path / "lock")}
    first.configure({"name": "b", "command": "touch timing; until test -e ../go; do sleep 0.1; done"})
    second.configure({"name": "b", "command": "true"})
    holder = first.start()
    wait_until((first / "timing").exists)
    waiter = second.start()
    waiting = next(line for line in waiter.stdout if "Another workflow is timing" in line)
    assert f"in {first.folder}" in waiting
    (tmp_path / "go").touch()
    for workflow in (holder, waiter):
        finish(workflow, passes=True)
    ((earlier,), (later,)) = (project.records().values() for project in (first, second))
    assert earlier["ended"] < later["started"]


def test_without_the_machines_lock_nothing_is_measured(project):
    project.env["TRAINMARK_MACHINE_LOCK"] = str(project / "no/such/lock")
    project.configure({"name": "b", "command": "touch ran"})
    assert "Name another file: export TRAINMARK_MACHINE_LOCK=" in project.run(passes=False)
    assert not (project / "ran").exists()
    assert project.row("summary")["value"] == ""
