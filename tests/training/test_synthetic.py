"""`trainmark synthetic`, alone and under horovodrun."""

import re
from statistics import harmonic_mean
from types import SimpleNamespace

import pytest

from project import BIN, finish, private_network
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.settings_data import to_stored

pytestmark = [pytest.mark.tensorflow, pytest.mark.usefixtures("seldom_polling")]

# On images of 224 pixels, the other small models have tens of millions of weights.
SMALL = (
    "--model resnet20 --batch-size 1 --num-warmup-batches 1 --num-batches-per-iter 1 --num-iters 2 --no-cuda"
)


def check(process, workers):
    output = finish(process, passes=True)
    assert f"Number of CPUs: {workers}\n" in output
    iterations = [float(rate) for rate in re.findall(r"Iter #\d: ([\d.]+) img/sec per CPU\n", output)]
    (each,) = re.findall(r"Img/sec per CPU: ([\d.]+) \+-[\d.]+\n", output)
    (total,) = re.findall(rf"Total img/sec on {workers} CPU\(s\): ([\d.]+) \+-[\d.]+\n", output)
    assert len(iterations) == 2
    # All of them are printed with one decimal.
    assert float(each) == pytest.approx(harmonic_mean(iterations), abs=0.2)
    assert float(total) == pytest.approx(workers * float(each), abs=0.2)


def test_the_rate_is_the_images_of_the_timed_batches_over_their_time(monkeypatch, capsys):
    """On a clock that only the steps move, by half a second each."""
    from trainmark.train.backends.tensorflow import synthetic
    from trainmark.train.backends.tensorflow.modes import BaseEngine
    from trainmark.train.pacing import interval

    clock, run_steps = SimpleNamespace(seconds=1.0), BaseEngine.run

    def run_and_tick(engine, steps, *callbacks):
        run_steps(engine, steps, *callbacks)
        clock.seconds += 0.5 * steps

    monkeypatch.setattr(BaseEngine, "run", run_and_tick)
    monkeypatch.setattr(interval, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    monkeypatch.setattr(interval, "_busy_seconds", lambda: (0, 0))
    settings = TrainingSettings(model="mnist_mlp", strategy="single", device="cpu", batch_size=8)
    synthetic.main(to_stored(settings), warmup=3, batches_per_iter=5, iters=2)
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "Iter #0: 16.0 img/sec per CPU",
        "Iter #1: 16.0 img/sec per CPU",
        "Img/sec per CPU: 16.0 +-0.0",
        "Total img/sec on 1 CPU(s): 16.0 +-0.0",
    ]
    assert clock.seconds >= 1 + 0.5 * (3 + 2 * 5)


def test_alone(project):
    check(project.spawn(BIN / "trainmark", "synthetic", *SMALL.split()), workers=1)


def test_under_horovodrun(project, built_horovod):
    launcher = [*private_network(), BIN / "trainmark", "horovodrun", "-np", "2"]
    check(
        project.spawn(*launcher, BIN / "trainmark", "synthetic", "--fp16-allreduce", *SMALL.split()),
        workers=2,
    )


def test_an_unknown_model_gets_the_nearest_name(project):
    assert "Did you mean 'ResNet50'?" in project.trainmark("synthetic", "--model", "resnet5", passes=False)
