"""Real TensorFlow and Horovod. One invocation trains for all tests here."""

import re

import pytest

from project import Project, printed

pytestmark = pytest.mark.tensorflow

# Python imports this at start-up, in every worker that has its folder on PYTHONPATH.
SABOTAGE = """\
import os
import horovod.tensorflow as hvd

real = hvd.allreduce
def allreduce(tensor, **options):
    if os.environ["SABOTAGE"] == "crash" and hvd.rank() == 1:
        raise RuntimeError("rank one broke")
    return tensor if os.environ["SABOTAGE"] == "no_allreduce" else real(tensor, **options)
hvd.allreduce = allreduce
"""
SHORT = {"model": "mnist_mlp", "steps": 5, "warmup": 1}
DIGITS = SHORT | {"dataset": "mnist_5k", "workers": 2}


def sabotaged(name):
    return {"name": name, **DIGITS, "env": {"PYTHONPATH": "sabotage", "SABOTAGE": name}}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, built_horovod):
    project = Project(tmp_path_factory.mktemp("trained"))
    (project / "sabotage").mkdir()
    (project / "sabotage/sitecustomize.py").write_text(SABOTAGE)
    project.configure(
        {"name": "digits", "model": "mnist_cnn", "dataset": "mnist_5k", "workers": 2, "epochs": 3},
        {"name": "modes", **DIGITS, "mode": ["hybrid", "imperative"]},
        {"name": "fp16", **DIGITS, "fp16_allreduce": True},
        {"name": "warmed", **DIGITS, "warmup": 7},
        {"name": "timed", "model": "mnist_mlp", "workers": [1, 2], "global_batch_size": 64, "seconds": 1},
        {"name": "single", **SHORT, "strategy": "single", "repeats": 2, "profile": "layers"},
        {"name": "application", **SHORT, "model": "mobilenet", "strategy": "single", "batch_size": 1},
        {"name": "resized", **DIGITS, "model": "MobileNet", "image_size": 32, "batch_size": 50, "steps": 1},
        {"name": "diverges", **SHORT, "strategy": "single", "optimizer": "sgd", "learning_rate": 1e30},
        sabotaged("no_allreduce"),
        sabotaged("crash"),
    )
    output, _ = project.start().communicate()
    assert (project / "reports/index.html").exists(), output
    return project


def weights(project, **where):
    return [line.split()[0] for line in printed(project, "Final weights", **where)]


def test_all_sound_cells_are_ok(trained):
    bad = {name: status for name, status in trained.statuses().items() if status != "ok"}
    assert bad == {"diverges": "invalid", "no_allreduce": "invalid", "crash": "failed"}
    assert not trained.leftovers()


def test_two_workers_learn_the_digits_on_their_own_shards_and_end_equal(trained):
    assert trained.value("validation_accuracy", benchmark="digits") >= 0.93
    assert trained.value("parameters", benchmark="digits") == 1_199_882
    shards = printed(trained, "Data", benchmark="digits")
    assert len(set(shards)) == 2
    assert all("2000 of 4000 examples" in shard for shard in shards)
    first, second = weights(trained, benchmark="digits")
    assert first == second
    assert "on 1000 examples" in trained.log(benchmark="digits")
    assert printed(trained, "Timed", benchmark="digits")[0].startswith("186 steps, 11904 samples")


def test_without_the_all_reduce_the_run_is_invalid_and_has_no_throughput(trained):
    rows = trained.rows("runs", benchmark="no_allreduce")
    assert "different weights" in rows[0]["reason"]
    metrics = {row["metric"] for row in rows}
    assert "train_loss" in metrics
    assert not metrics & {"throughput", "throughput_per_worker", "step_time"}


def test_a_diverged_run_says_so(trained):
    assert "not finite" in trained.row("summary", benchmark="diverges")["reason"]


def test_one_failing_rank_ends_the_run_and_is_named(trained):
    assert (
        "rank 1 exited with status 1: RuntimeError: rank one broke"
        in trained.row("summary", benchmark="crash")["reason"]
    )


def test_the_modes_compute_the_same(trained):
    hybrid, eager = (trained.value("train_loss", benchmark="modes", mode=m) for m in ("hybrid", "imperative"))
    assert hybrid == pytest.approx(eager, rel=1e-3)


def test_fp16_all_reduce_rounds_the_gradients_and_still_learns(trained):
    plain = {"benchmark": "modes", "mode": "hybrid"}
    assert weights(trained, benchmark="fp16") != weights(trained, **plain)
    assert trained.value("train_loss", benchmark="fp16") == pytest.approx(
        trained.value("train_loss", **plain), rel=0.05
    )


def test_the_length_of_the_warm_up_changes_no_result(trained):
    plain = weights(trained, benchmark="modes", mode="hybrid")
    assert weights(trained, benchmark="warmed") == plain


def test_throughput_is_all_samples_over_the_timed_seconds(trained):
    where = {"benchmark": "timed", "workers": "2"}
    steps, samples, seconds = map(float, re.findall(r"[\d.]+", printed(trained, "Timed", **where)[0]))
    assert samples == steps * 64
    assert 1 <= seconds < trained.value("wall_time", **where) - trained.value("startup_time", **where)
    assert trained.value("throughput", **where) == pytest.approx(samples / seconds, rel=1e-5)
    assert trained.value("throughput_per_worker", **where) == pytest.approx(samples / seconds / 2, rel=1e-5)
    assert trained.value("step_time", **where) == pytest.approx(1000 * seconds / steps, rel=1e-5)


def test_each_repeat_has_its_own_seed(trained):
    first, second = (printed(trained, "Initial weights", benchmark="single", repeat=r) for r in "12")
    assert first != second


def test_layers_are_timed_over_the_repeats(trained):
    rows = trained.rows("layers", benchmark="single")
    assert [(row["type"], row["n"]) for row in rows] == [("Flatten", "2"), *[("Dense", "2")] * 3]
    assert sum(int(row["parameters"]) for row in rows) == trained.value("parameters", benchmark="single")
    assert [float(row["backward_time"]) > 0 for row in rows] == [False, True, True, True]
    assert list(trained.folder.glob("reports/plots/single-*-layers.svg"))


def test_an_application_gets_its_native_shape_or_that_of_the_data(trained):
    assert trained.value("parameters", benchmark="application") == 4_253_864
    assert printed(trained, "Model", benchmark="application") == ["MobileNet, input 224x224x3"]
    assert printed(trained, "Model", benchmark="resized") == ["MobileNet, input 32x32x1"]


def test_finished_runs_survive_a_wiped_cache_without_a_compiler(trained, tmp_path):
    project = trained.copy_to(tmp_path / "copy")
    project.env = {"XDG_CACHE_HOME": str(tmp_path / "empty"), "CXX": "no-such-compiler"}
    project.configure({"name": "modes", **DIGITS, "mode": ["hybrid", "imperative"]})
    project.run()
    assert project.statuses() == {"modes": "ok"}
    assert project.records() == trained.records()


def test_shards_cover_the_shuffled_digits_exactly_once():
    from trainmark.train.datasets import mnist_5k

    digits = mnist_5k.load(None)
    shards = [digits.training.shard(rank, 3) for rank in range(3)]
    images = [image.tobytes() for split in (*shards, digits.validation) for image in split.pixels]
    assert len(images) == len(set(images)) == 5000
    assert all(70 < (digits.validation.labels == digit).sum() < 130 for digit in range(10))
