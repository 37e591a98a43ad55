"""Signals at random moments. TRAINMARK_SOAK_ROUNDS=50 makes it a real soak."""

import contextlib
import os
import random
import signal
import time

import psutil
import pytest

from project import BIN, RATE, wait_until

# A run that was cut short has printed a rate too, but a wrong one. The child leaves its session.
# The last run to start waits for the strike, so that there is always something to strike.
JOB = (
    "(setsid sleep 600 &); echo rate 0.5; sleep 0.4; runs=(results/*/r?); "
    'until test -e struck -o ${#runs[@]} -lt 4; do sleep 0.05; done; echo "rate {x}{repeat}"'
)
LAST = {"throughput": RATE["throughput"] | {"reduce": "last", "across_ranks": "sum"}}
SWEEP = {"command": JOB, "params": {"x": [1, 2]}, "launcher": "srun", "workers": 2, "metrics": LAST}
# Each is a child of the one before.
VICTIMS = ["snakemake", "guard", "runner", "rank"]
ROUNDS = int(os.environ.get("TRAINMARK_SOAK_ROUNDS", "4"))
SIGNALS = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM]


def strike(workflow, victim, number):
    """At the first moment at which there is such a process."""
    while workflow.poll() is None:
        with contextlib.suppress(psutil.Error, IndexError):
            process = psutil.Process(workflow.pid)
            for _ in range(VICTIMS.index(victim)):
                process = [child for child in process.children() if child.name() != "sleep"][-1]
            process.send_signal(number)
            return True
        time.sleep(0.005)
    return False


def finished(project):
    return {name: record for name, record in project.records().items() if record["status"] == "ok"}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_disturbed_pass_ends_like_an_undisturbed_one(project, seed):
    chance, victim, number = random.Random(seed), VICTIMS[seed % 4], SIGNALS[seed % 3]
    project.configure({"name": "sweep", **SWEEP}, repeats=2)
    workflow = project.spawn(BIN / "trainmark", "run", "bench.yaml")
    # Counted from a milestone, so that a slow machine is struck in the same phases.
    wait_until((project / ".snakemake").exists)
    started = chance.randrange(5 if victim == "snakemake" else 4)
    wait_until(lambda: len(project.records()) >= started)
    time.sleep(chance.uniform(0, 2 if victim == "snakemake" else 0.5))
    was_struck = strike(workflow, victim, number)
    (project / "struck").touch()
    workflow.communicate(timeout=300)
    wait_until(lambda: not project.leftovers(), seconds=30)
    before = finished(project)
    assert was_struck, f"the workflow ended before {number.name} reached the {victim}"

    if victim == "snakemake":  # which may have left its lock
        project.trainmark("run", "bench.yaml")
    else:
        project.measure()
    assert before.items() <= finished(project).items()
    values = [float(row["value"]) for row in project.rows("runs", metric="throughput", status="ok")]
    assert sorted(values) == [22, 24, 42, 44]
    assert "cells: 2 ok" in project.page()
    assert not project.leftovers()


def strike_anywhere(workflow, chance, number):
    """Return False if the chosen process has ended meanwhile, as the short-lived ones of a start do."""
    tree = [(top := psutil.Process(workflow.pid)), *top.children(recursive=True)]
    with contextlib.suppress(psutil.NoSuchProcess):
        assert any("--fork-server" in each.cmdline() for each in tree)
        chance.choice(tree).send_signal(number)
        return True
    return False


TRAINING = {"model": "mnist_mlp", "workers": [1, 2], "steps": 60, "warmup": 1, "paired": True}


@pytest.mark.tensorflow
@pytest.mark.parametrize("seed", range(ROUNDS // 2))
def test_paired_and_forked_training_survives_a_strike_anywhere(project, built_horovod, seed):
    """The victim is any process of the workflow: a runner, a warm parent, a keeper, or a stopped rank."""
    chance, number = random.Random(seed), SIGNALS[seed % 3]
    project.configure({"name": "modes", **TRAINING})
    workflow = project.spawn(BIN / "trainmark", "run", "bench.yaml")
    wait_until(lambda: len(project.records()) == 2)  # the first cell is stopped, and the second starts
    time.sleep(chance.uniform(0, 2))
    wait_until(lambda: strike_anywhere(workflow, chance, number))
    workflow.communicate(timeout=300)
    wait_until(lambda: not project.leftovers(), seconds=30)
    before = finished(project)

    project.trainmark("run", "bench.yaml")
    assert before.items() <= finished(project).items()
    assert project.statuses() == {"modes": "ok"}
    for row in project.rows("runs", metric="throughput"):
        assert "Timed: 60 steps" in (project / row["log"]).read_text()
    assert not project.leftovers()
