"""Planted causes are found. Other load on the machine is a cause too, so these tests run alone."""

import socket

import pytest

from project import Project, require
from trainmark.system import machine

pytestmark = [pytest.mark.tensorflow, pytest.mark.alone]

OWN = """\
import time, keras, tensorflow as tf

def wide():
    return keras.Sequential([keras.Input((2000,)), keras.layers.Dense(4000), keras.layers.Dense(10)])

def slow_input(batch_size, rank, workers):
    def late(images, labels):
        with tf.control_dependencies([tf.numpy_function(lambda: time.sleep(0.1) or 0, [], tf.int64)]):
            return tf.identity(images), labels
    batch = tf.zeros((batch_size, 28, 28, 1)) + 0.5, tf.ones(batch_size, tf.int32)
    return tf.data.Dataset.from_tensors(batch).repeat().map(late)
"""
SLOW = {"faults": [{"slow": 1, "ms": 100}]}


@pytest.fixture(scope="module")
def profiled(tmp_path_factory, built_horovod):
    require(len(machine.usable_cores()) >= 2, "two cores")
    project = Project(tmp_path_factory.mktemp("profiled"))
    (project / "own.py").write_text(OWN)
    project.configure(
        {"name": "straggler", **SLOW},
        {"name": "mirrored", **SLOW, "strategy": "mirrored"},
        {"name": "input", "dataset": "own.py:slow_input"},
        {"name": "dense", "model": "own.py:wide", "batch_size": 1, "workers": [1, 2], "learning_rate": 1e-4},
        defaults={
            "model": "mnist_mlp",
            "device": "cpu",
            "workers": 2,
            "steps": 4,
            "warmup": 2,
            "profile": "breakdown",
        },
    )
    project.run()
    project.summary = (project / "reports/summary.md").read_text()
    return project


def section(project, name):
    return project.summary.split(f"## {name}\n")[1].split("## ")[0]


@pytest.mark.parametrize("name", ["straggler", "mirrored"])
def test_a_slow_rank_is_named_with_its_host(profiled, name):
    assert profiled.value("slowest_rank", benchmark=name) == 1
    assert "goes to waiting for the slowest rank" in section(profiled, name)
    assert f"rank 1, on {socket.gethostname()}, /device:CPU" in section(profiled, name)


def test_with_nothing_planted_no_rank_is_named(profiled):
    assert {row["benchmark"] for row in profiled.rows("runs", metric="slowest_rank")} == {
        "straggler",
        "mirrored",
    }


def test_a_slow_pipeline_is_blamed_on_input(profiled):
    assert "goes to waiting for input" in section(profiled, "input")


def test_a_large_model_at_batch_one_is_blamed_on_communication(profiled):
    assert "go to communication" in section(profiled, "dense")
    where = {"benchmark": "dense", "workers": "2"}
    size = 4 * (2001 * 4000 + 4001 * 10)
    assert profiled.value("gradient_size", **where) == pytest.approx(size / 2**20, rel=1e-5)
    seconds = profiled.value("allreduce_time", **where) / 1000
    assert profiled.value("allreduce_bus_bandwidth", **where) == pytest.approx(size / seconds / 1e9, rel=1e-4)
    assert (profiled / "reports/plots/dense-lost-efficiency.svg").exists()


@pytest.mark.torch
def test_a_slow_rank_is_named_under_pytorch(project):
    cell = {"framework": "torch", "model": "mnist_mlp", "workers": 2, "steps": 4, "warmup": 2, **SLOW}
    project.configure({"name": "b", **cell, "strategy": ["ddp", "fsdp"], "profile": "breakdown"})
    project.run()
    for strategy in ("ddp", "fsdp"):
        assert project.value("slowest_rank", strategy=strategy) == 1
        assert project.value("allreduce_bus_bandwidth", strategy=strategy) > 0
    summary = (project / "reports/summary.md").read_text()
    assert summary.count("goes to waiting for the slowest rank") >= 2
    assert "The slowest is rank 1" in project.page()
