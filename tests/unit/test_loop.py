"""The training loop and its warm-up rule, with a trainer that has no framework and drives the clock."""

import math
import subprocess
import sys
from contextlib import contextmanager
from itertools import chain, cycle, repeat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from trainmark.extract.logs.metrics import read_metrics
from trainmark.extract.runs.timeline import read_timeline
from trainmark.extract.runs.training_log import TrainingLog
from trainmark.extract.runs.validity import check_training
from trainmark.schema import log_lines
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.spec import Spec
from trainmark.train import loop
from trainmark.train.faults import Faults
from trainmark.train.loop import run_training
from trainmark.train.pacing import interval, stopwatch
from trainmark.train.pacing.tally import Tally
from trainmark.train.trainer import Description, Trainer, header_lines


class Counter(Trainer):
    """Its one weight counts its steps. The steps of each call of `run` take the next of the given seconds."""

    rank, size, steps_per_epoch, held_out = 0, 1, 10, ("validation",)

    def __init__(self, seconds, /, **settings):
        self.settings = TrainingSettings(model="mnist_mlp", device="cpu", **{"dataset": "mnist"} | settings)
        self.stopwatch, self.faults = stopwatch.Stopwatch(self), Faults(self.settings, 0)
        self.seconds, self.now, self.windows, self.weight = iter(seconds), 0.0, [], 0

    def run(self, steps, on_ready, after_step):
        self.windows.append(steps)
        self.now += 1000  # before the clock starts, and so no part of any time
        on_ready()
        each = next(self.seconds)
        for _ in range(steps):
            self.now += each
            self.weight += 1
            after_step()

    def synchronize(self):
        pass

    def take_totals(self):
        return self.windows[-1] * self.settings.batch_size * np.array([2, 0.5, 1, 1])

    def gather(self, *values):
        return np.array([values], float)

    def header_lines(self):
        return header_lines({}, {0: ("cpu", "here")})

    def describe(self):
        return Description(["made up"], "1", 1, "float32", "0.1", None, has_accuracy=True)

    @contextmanager
    def warming_up(self):
        yield
        self.weight = 0

    def evaluate(self, split):
        return Tally(loss_sum=100, correct=self.weight, labels=100)

    def count_flops(self):
        return 6

    def fingerprints(self):
        return {0: f"w{self.weight}"}

    def finish(self, run_dir):
        pass


@pytest.fixture
def trainer(monkeypatch):
    def make(seconds, /, **settings):
        made = Counter(seconds, **settings)
        monkeypatch.setattr(interval, "time", SimpleNamespace(perf_counter=lambda: made.now))
        monkeypatch.setattr(interval, "_busy_seconds", lambda: (0, 0))
        return made

    return make


@pytest.mark.parametrize(
    ("seconds", "windows", "settled"),
    [
        pytest.param([2, 1, 0.94, 0.9, 0.9], [3, 3, 3, 3], True, id="two windows within five percent"),
        pytest.param(chain([1 / 32], repeat(1 / 64)), [3, 8, 16], True, id="a quarter of a second each"),
        pytest.param(cycle([0.1, 0.2]), [3] * 20, False, id="twenty windows at most"),
        pytest.param(cycle([5, 8]), [3] * 4, False, id="a minute at most"),
    ],
)
def test_the_warm_up_rule(trainer, seconds, windows, settled):
    made = trainer(seconds)
    warm_up = made.stopwatch.warm_up()
    assert (warm_up.steps, warm_up.has_settled, made.windows) == (sum(windows), settled, windows)


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        ({"steps": 7}, {"total_training_time": 3.5, "validation_accuracy": 0.07}),
        ({"seconds": 6}, {"total_training_time": 6}),
        ({"epochs": 2}, {"epoch_time": 5, "validation_accuracy": 0.2}),
        ({"target": {"validation_accuracy": 0.25}}, {"time_to_target": 15}),
    ],
)
def test_what_the_loop_prints_is_what_extraction_reads(trainer, capsys, length, expected):
    made, log = trainer(chain([4], repeat(0.5)), batch_size=8, **length), Path("train.log")
    run_training(made, Path(), launched_at=0)
    log.write_text(capsys.readouterr().out)
    reading = read_metrics(log, log_lines.METRICS, workers=1)
    assert not reading.problems
    assert (
        expected | {"throughput": 16, "step_time": 500, "train_loss": 2}
    ).items() <= reading.values.items()
    assert check_training(TrainingLog(log), Spec("cell", made.settings, {}, {}, 1)) == ([], [])
    assert read_timeline(TrainingLog(log)).step_times[50] == 500


def test_the_loop_and_the_schema_need_nothing_but_numpy():
    script = """
import importlib, pkgutil, sys, numpy
before = set(sys.modules)
import trainmark.schema, trainmark.train.loop
for module in pkgutil.iter_modules(trainmark.schema.__path__, "trainmark.schema."):
    importlib.import_module(module.name)
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["trainmark"]


def throughput_in_turns(made, step_seconds, monkeypatch, capsys):
    """Train in turns. `step_seconds` gets the number of a step, and that of the steps since the last stop."""
    steps, stopped_at = 0, -math.inf

    def run(count, on_ready, after_step):
        nonlocal steps
        made.windows.append(count)
        on_ready()
        for _ in range(count):
            made.now += step_seconds(steps, steps - stopped_at)
            steps, made.weight = steps + 1, made.weight + 1
            after_step()

    def ask(progress=0):
        nonlocal stopped_at
        stopped_at = steps
        return {"seconds": 0.2}

    made.run = run
    monkeypatch.setenv(loop.COORDINATOR, "somewhere")
    monkeypatch.setattr(loop, "Channel", lambda: SimpleNamespace(ask=ask))
    run_training(made, Path(), launched_at=0)
    Path("train.log").write_text(capsys.readouterr().out)
    return read_metrics(Path("train.log"), log_lines.METRICS, workers=1).values["throughput"]


@pytest.mark.parametrize(("period", "heavy"), [(4, 0.25), (70, 0.7)])
def test_turns_count_every_step_and_end_with_a_cycle(trainer, monkeypatch, capsys, period, heavy):
    made = trainer([], batch_size=1, seconds=2, warmup=3)
    rate = throughput_in_turns(
        made, lambda step, _: 0.01 + heavy * (step % period == period - 1), monkeypatch, capsys
    )
    assert rate == pytest.approx(period / (0.01 * period + heavy), rel=1e-4)


def test_a_loader_of_the_users_gains_nothing_from_the_stops(trainer, monkeypatch, capsys):
    made = trainer([], batch_size=1, seconds=2, dataset="data.py:load")
    rate = throughput_in_turns(made, lambda _, awake: 0.005 if awake < 4 else 0.02, monkeypatch, capsys)
    assert rate == pytest.approx(50)
