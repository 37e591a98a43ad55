"""What training costs with trainmark, against doing it by hand."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from benchmarks.measure import (
    HERE,
    OFFLINE,
    TRAINMARK,
    Figure,
    interleaved,
    output_of,
    paired_ratio,
    reported,
    run_workflow,
    seconds_of,
    timed_lines,
)
from trainmark import horovod
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.launch.spawners.parents import warm_parents
from trainmark.schema import files
from trainmark.schema.files import spec_path
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.tables.frames import read_table
from trainmark.system.folders import workflow_root
from trainmark.system.interpreter import OURS

_BUILD = (sys.executable, "-m", "trainmark.prepare", "horovod", "gloo")
_BASELINE = (sys.executable, HERE / "plain_horovod.py")
_LEAN_IMPORT = "from trainmark.train.backends.tensorflow.imports import import_framework; import_framework()"
_RESNET_BATCH, _RESNET_WARMUP, _RESNET_STEPS = 4, 2, 12


def first_build(rounds: int) -> Iterator[Figure]:
    caches = ({"XDG_CACHE_HOME": str(Path(f"cache{number}").absolute())} for number in range(rounds))
    minutes = [seconds_of(*_BUILD, env=cache) / 60 for cache in caches]
    yield Figure("first Horovod build", mean_interval(minutes), "min", most=3.5)


def throughput(rounds: int) -> Iterator[Figure]:
    output_of(*_BUILD)
    size = f"--batch-size={_RESNET_BATCH}"
    counts = (size, f"--warmup={_RESNET_WARMUP}", f"--steps={_RESNET_STEPS}")
    baseline = (
        "env",
        "TF_USE_LEGACY_KERAS=1",
        _keras_2_environment(),
        HERE / "keras_2_synthetic.py",
        *counts,
    )
    ours = (TRAINMARK, "synthetic", size, f"--num-warmup-batches={_RESNET_WARMUP}", "--no-cuda")
    timed = (f"--num-batches-per-iter={_RESNET_STEPS}", "--num-iters=1")
    for workers in (1, 2):
        runs = interleaved(
            rounds,
            ours=partial(_synthetic, workers, *ours, *timed),
            baseline=partial(_synthetic, workers, *baseline),
        ).values()
        rates, starts = ([[run[part] for run in side] for side in runs] for part in range(2))
        name = f"ResNet50 on {workers} worker(s)"
        yield Figure(name, mean_interval(rates[0]), "images/s")
        yield Figure(
            f"{name}, over the baseline", paired_ratio(*rates), "x", least=1.0 if workers == 1 else 1.15
        )
        yield Figure(f"{name}, to the first step", mean_interval(starts[0]), "s")
        yield Figure(f"{name}, to the first step, over the baseline", paired_ratio(*starts), "x", most=0.4)


def _keras_2_environment() -> Path:
    """The interpreter of a new one, with our TensorFlow, and nothing that Horovod's script does not need."""
    envs, python = workflow_root() / "envs", Path("keras-2/bin/python").absolute()
    output_of(sys.executable, "-m", "venv", python.parents[1])
    tensorflow = "==".join(OURS.distribution("tensorflow") or ())
    output_of(
        python, "-m", "pip", "install", "-c", envs / "pins.txt", tensorflow, "cloudpickle", "psutil", "pyyaml"
    )
    output_of(python, "-m", "pip", "install", "--no-deps", "-r", envs / "keras-2.txt")
    return python


def observation(rounds: int) -> Iterator[Figure]:
    cell = {"model": "mnist_cnn", "strategy": "single", "batch_size": 64, "warmup": 10, "steps": 100}

    def observed() -> float:
        run_workflow(cell | {"tag": uuid4().hex})
        return reported("throughput")

    def bare() -> float:
        name = Store().specs()[0].cell
        (process,) = (Store().read_run(name, 1) or Run(Status.OK)).processes
        pinned = ("taskset", "--cpu-list", ",".join(map(str, process["cores"])), sys.executable)
        return float(output_of(*pinned, HERE / "bare_loop.py", spec_path(name), env=process["env"]))

    rates = interleaved(rounds, observed=observed, bare=bare)
    yield Figure("throughput when observed, over a bare loop", paired_ratio(*rates.values()), "x", least=0.97)


def fixed_cost(rounds: int) -> Iterator[Figure]:
    run_workflow({"model": "mnist_cnn", "workers": 2, "warmup": 0, "steps": 1})
    (spec,) = Store().specs()

    def whole_job() -> float:
        Store().archive_runs(spec.cell)
        return seconds_of(sys.executable, "-m", "trainmark.launch", spec.cell, 1, "bench")

    bare_import = partial(seconds_of, sys.executable, "-c", "import tensorflow")
    lean_import = partial(seconds_of, sys.executable, "-c", _LEAN_IMPORT)
    with warm_parents():
        whole_job()  # the first run waits for the parent's import
        job, bare, lean = interleaved(rounds, job=whole_job, bare=bare_import, lean=lean_import).values()
    yield Figure("import tensorflow", mean_interval(bare), "s")
    yield Figure("a further run of one step on 2 workers, over that", paired_ratio(job, bare), "x", most=0.5)
    yield Figure("the same, over a worker's leaner import", paired_ratio(job, lean), "x")


def by_hand(rounds: int) -> Iterator[Figure]:
    output_of(*_BUILD)

    def workflow() -> float:
        shutil.rmtree(files.RESULTS, ignore_errors=True)
        config = workflow_root() / "config.yaml"
        return seconds_of(TRAINMARK, "run", config, env={"CUDA_VISIBLE_DEVICES": ""}) / 60

    def shell_loop() -> float:
        runs = read_table(files.RUNS_CSV).query("metric == 'throughput'").to_dict("records")
        return sum(map(_seconds_by_hand, runs)) / 60

    minutes = interleaved(rounds, workflow=workflow, shell_loop=shell_loop)
    yield Figure("the default grid, over the shell loop", paired_ratio(*minutes.values()), "x", most=0.6)


def _seconds_by_hand(run: Mapping[Any, str]) -> float:
    """With as many steps as that run took."""
    warmup, steps = re.findall(r"(?:Warm-up|Timed): (\d+) steps", Path(run["log"]).read_text())
    flags = [f"--{key.replace('_', '-')}={run[key]}" for key in ("model", "dataset", "mode", "batch_size")]
    command = (*_BASELINE, *flags, f"--warmup={1 + int(warmup)}", f"--steps={steps}")
    return seconds_of(*_horovodrun(int(run["workers"])), *command, env=_horovod_on_cpu())


def _synthetic(workers: int, *command: object) -> tuple[float, float]:
    """Images per second, and the seconds from a worker's start to the end of its first step."""
    announced = ("sh", "-c", 'echo Starting; exec "$@"', "-", *command)
    lines = timed_lines(*_horovodrun(workers), *announced, env=_horovod_on_cpu())
    started, stepped = (next(at for at, line in lines if text in line) for text in ("Starting", "First step"))
    (rate,) = re.findall(r"Total img/sec on .*: (\S+)", "".join(line for _, line in lines))
    return float(rate), stepped - started


def _horovodrun(workers: int) -> tuple[object, ...]:
    """Not through `trainmark horovodrun`, whose own start would count against the baseline."""
    return *OFFLINE, sys.executable, "-m", "horovod.runner.launch", "--gloo", "-np", workers


def _horovod_on_cpu() -> dict[str, str]:
    return horovod.find().search_paths(os.environ) | {"CUDA_VISIBLE_DEVICES": ""}
