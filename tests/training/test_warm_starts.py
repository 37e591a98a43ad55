"""Ranks that are forked from a warm parent get all that other ranks do."""

import json
from pathlib import Path

import psutil
import pytest

from project import Project, printed, private_network, wait_until

pytestmark = pytest.mark.tensorflow

# It tells where it runs, shares its memory with a fork for a while, and leaves a daemon behind.
MODEL = """\
import json, os, subprocess, time
import keras

def build(hang=False):
    subprocess.run("setsid sleep 600 &", shell=True)
    if os.fork() == 0:
        time.sleep(2)
        os._exit(0)
    os.wait()
    facts = {"cores": sorted(os.sched_getaffinity(0)), "own": os.environ["OWN"], "cwd": os.getcwd()}
    facts |= {name: os.environ.get(name) for name in ("HOROVOD_RANK", "OMP_NUM_THREADS")}
    print("Facts:", json.dumps(facts))
    time.sleep(600 if hang else 0)
    return keras.Sequential([keras.Input([4]), keras.layers.Dense(3)])
"""
SHORT = {"steps": 4, "warmup": 1, "workers": 2}
COLD = '{"warm_start": false}'


@pytest.fixture(scope="module")
def measured(tmp_path_factory, built_horovod):
    project = Project(tmp_path_factory.mktemp("warm") / "project")
    project.env["GLIBC_TUNABLES"] = ""  # memory is compared with the pages that users have
    (project / "net.py").write_text(MODEL)
    own = {"model": "net.py:build", "env": {"OWN": "1"}, **SHORT}
    digits = {"model": "mnist_mlp", "dataset": "mnist_5k", **SHORT, "steps": 40}
    project.configure(
        {"name": "own", **own, "tuning": [True, {"warm_start": False}]},
        {"name": "other_env", **own, "env": {"OWN": "2"}, "strategy": "single", "workers": 1},
        {"name": "hangs", **own, "model_args": {"hang": True}, "timeout": 15, "expect": ["timeout"]},
        {"name": "alone", **digits},
        {"name": "paired", **digits, "paired": True, "strategy": ["horovod", "multi_worker"]},
    )
    project.run()
    return project


def record(project, **where):
    row = project.rows("runs", **where)[0]
    return project.records()[f"{row['cell']}/r1"]


def test_a_forked_rank_is_placed_and_set_up_like_a_cold_one(measured):
    sides = [{"benchmark": "own", "tuning": tuning} for tuning in ("", COLD)]
    assert [record(measured, **where)["start"] for where in sides] == ["fork", "exec"]
    for fact in ("Facts", "Final weights"):
        assert (
            sorted(printed(measured, fact, **sides[0])) == sorted(printed(measured, fact, **sides[1])) != []
        )
    assert json.loads(printed(measured, "Facts", benchmark="other_env")[0])["own"] == "2"
    warm, cold = (measured.value("cpu_memory_peak", **where) for where in sides)
    assert warm == pytest.approx(cold, rel=0.15)


def test_startup_time_includes_the_parents_import(measured):
    assert measured.value("startup_time", benchmark="other_env") > measured.value(
        "wall_time", benchmark="other_env"
    )


def test_no_process_is_left_after_a_timeout_or_at_the_end(measured):
    assert record(measured, benchmark="hangs")["status"] == "timeout"
    assert not measured.leftovers()


def test_turns_change_nothing_that_is_learned(measured):
    paired = {"benchmark": "paired", "strategy": "horovod"}
    assert record(measured, **paired)["turns"] > 1
    assert record(measured, benchmark="paired", strategy="multi_worker")["turns"] > 1
    assert sorted(printed(measured, "Final weights", **paired)) == sorted(
        printed(measured, "Final weights", benchmark="alone")
    )
    assert measured.row("ratios", benchmark="paired", metric="throughput")["paired"] == "true"


def test_forked_ranks_get_the_runs_private_network(project):
    private_network()
    project.configure(
        {"name": "b", "model": "mnist_mlp", "strategy": "multi_worker", **SHORT, "steps": 10**6}
    )
    workflow = project.start()
    try:
        wait_until(
            lambda: any("Warm-up" in log.read_text() for log in project.folder.glob("results/*/r1/*.log"))
        )
        tree = psutil.Process(workflow.pid).children(recursive=True)
        ranks = [each for each in tree if "--fork-server" in each.cmdline() and each.num_threads() > 2]
        networks = {Path(f"/proc/{each.pid}/ns/net").readlink() for each in ranks}
        assert (len(ranks), len(networks)) == (2, 1)
        assert networks != {Path("/proc/self/ns/net").readlink()}
    finally:
        workflow.kill()
        workflow.communicate()
    wait_until(lambda: not project.leftovers(), seconds=30)
