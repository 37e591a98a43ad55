"""What the workflow itself costs."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import (
    TRAINMARK,
    Figure,
    cpu_seconds_of,
    output_of,
    paired_ratio,
    run_workflow,
    seconds_of,
)
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.extract.logs.metrics import read_metrics
from trainmark.schema.files import INDEX_HTML, REPORTS, RESULTS
from trainmark.schema.metric import Metric

_RUNS = 1000
_LOGS = 4000
_NIGHTS = 1000
_INPUT_FILES = 100_000
_METRICS = {
    "throughput": Metric(pattern=r"Speed: (\S+) samples/sec"),
    "accuracy": Metric(pattern=r"accuracy=(\S+)", reduce="last"),
    "loss": Metric(pattern=r"loss=(\S+)", reduce="min"),
    "time": Metric(pattern=r"Time cost=(\S+)", reduce="total"),
}


def many_runs(rounds: int) -> Iterator[Figure]:
    """Each run is a cell of its own, which is the most work for plan and report."""
    seen = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            seen["few"].append(_sweep(_RUNS // 10))
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, cells in (("many", _RUNS), ("again", _RUNS), ("one more", _RUNS + 1)):
                seen[name].append(_sweep(cells))
            seen["page"].append(INDEX_HTML.stat().st_size / 1e6)
    yield Figure("each of 1,000 runs", mean_interval([s / _RUNS for s in seen["many"]]), "s", most=0.1)
    yield Figure("1,000 runs over 100", paired_ratio(seen["many"], seen["few"]), "x", most=12)
    yield Figure("the rerun that does nothing", mean_interval(seen["again"]), "s", most=2)
    yield Figure("one new cell among them", mean_interval(seen["one more"]), "s", most=5)
    yield Figure("their report", mean_interval(seen["page"]), "MB", most=10)


def many_logs(rounds: int) -> Iterator[Figure]:
    """Each log has 100 steps and is a cell of its own, which is the most work for plan and report."""
    line = (
        "[rank0]:[titan] 2026-01-01 00:00:00,000 - root - INFO - step: {:2}  loss:  3.9053  "
        "grad_norm:  1.2500  memory: 36.20GiB(81.50%)  tps: {:,}  tflops: 339.16  mfu: 34.29%\n"
    )
    Path("old").mkdir()
    for number in range(_LOGS):
        steps = "".join(line.format(step, 5000 + (number + step) % 97) for step in range(1, 101))
        Path(f"old/llama-variant-{number // 4}-{2 ** (number % 4)}gpu-run1.log").write_text(steps)
    benchmark = {"name": "old", "logs": "old/{model}-{workers}gpu-run{repeat}.log", "format": "torchtitan"}
    Path("config.yaml").write_text(json.dumps({"benchmarks": [benchmark]}))
    seen = defaultdict(list)
    for _ in range(rounds):
        shutil.rmtree(REPORTS, ignore_errors=True)
        for name, command in (("first", "run"), ("again", "run"), ("plan", "plan")):
            seen[name].append(cpu_seconds_of(TRAINMARK, command, "config.yaml"))
    yield Figure("4,000 logs, to the report", mean_interval(seen["first"]), "CPU-s", most=15)
    yield Figure("again, with nothing changed", mean_interval(seen["again"]), "CPU-s", most=5)
    yield Figure("their plan", mean_interval(seen["plan"]), "CPU-s", most=3)


def many_nights(rounds: int) -> Iterator[Figure]:
    """Time `trainmark list` in a folder where a job has stored 4 cells of 5 repeats each night.

    TRAINMARK_COMMAND may name the command of another release, which then stores and lists them.
    """
    command = os.environ.get("TRAINMARK_COMMAND", TRAINMARK)
    Path("train.py").write_text("import sys, numpy\nprint('rate', sys.argv[1])\n")
    benchmark: dict[str, object] = {
        "name": "nightly",
        "command": f"{sys.executable} train.py {{size}}",
        "inputs": ["train.py"],
    }
    benchmark |= {"params": {"size": [1, 2, 3, 4]}, "device": "cpu", "metrics": {"throughput": r"rate (\S+)"}}
    config = {"repeats": 5, "benchmarks": [benchmark]}
    Path("config.yaml").write_text(json.dumps(config))
    output_of(command, "run", "config.yaml", "--config", "tag=night-0")
    for first in list(RESULTS.glob("*/spec.json")):
        cell, spec = first.parent.name, first.read_text()
        for night in range(1, _NIGHTS):
            copy = shutil.copytree(first.parent, RESULTS / f"{cell[:-12]}{night:012x}")
            (copy / first.name).write_text(spec.replace(cell, copy.name).replace("night-0", f"night-{night}"))
    seconds = [cpu_seconds_of(command, "list") for _ in range(rounds)]
    yield Figure("trainmark list after 1,000 nights", mean_interval(seconds), "CPU-s", most=5)


def many_inputs(rounds: int) -> Iterator[Figure]:
    """What a folder adds to the same command without it, once its hashes are cached."""
    for number in range(_INPUT_FILES):
        (path := Path(f"data/{number % 1000}/{number}.txt")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(number))
    Path("train.sh").write_text("echo rate 5")
    for name, inputs in (("with", ["train.sh", "data"]), ("without", ["train.sh"])):
        benchmark = {"name": name, "command": "sh train.sh", "inputs": inputs, "device": "cpu"}
        Path(f"{name}.yaml").write_text(json.dumps({"benchmarks": [benchmark]}))
    time.sleep(3)  # the hashes of younger files are not cached
    cache = {"XDG_CACHE_HOME": str(Path("cache").absolute())}

    def seconds(command: str, config: str, repeats: int) -> float:
        shutil.rmtree(RESULTS, ignore_errors=True)
        return seconds_of(TRAINMARK, command, f"{config}.yaml", "--config", f"repeats={repeats}", env=cache)

    seconds("plan", "with", 1)
    plans, runs = [], []
    for _ in range(rounds):
        plans.append(seconds("plan", "with", 1))
        added = [seconds("run", "with", repeats) - seconds("run", "without", repeats) for repeats in (1, 5)]
        runs.append((added[1] - added[0]) / 4)
    yield Figure("plan, with 100,000 input files", mean_interval(plans), "s", most=2)
    yield Figure("what they add to each run, before and after it", mean_interval(runs), "s", most=2)


def extraction(rounds: int) -> Iterator[Figure]:
    small, large = _log(10), _log(100)
    rates = []
    for _ in range(rounds):
        started = time.perf_counter()
        _read(large)
        rates.append(large.stat().st_size / 1e6 / (time.perf_counter() - started))
    yield Figure("extraction with four patterns", mean_interval(rates), "MB/s", least=25)
    growth = Estimate(_peak_bytes(large) / _peak_bytes(small))
    yield Figure("its memory for a log of 100 MB over one of 10", growth, "x", most=1.1)


def _sweep(cells: int) -> float:
    metrics = {"throughput": r"rate (\S+)"}
    return run_workflow(
        {"command": "echo rate {n}", "params": {"n": [*range(1, cells + 1)]}, "metrics": metrics}
    )


def _log(megabytes: int) -> Path:
    """Dense: nearly every line has three of the four metrics."""
    line = "INFO:root:Epoch[7] Batch [{}]\tSpeed: {:.2f} samples/sec\taccuracy={:.6f}\tloss={:.6f}\n"
    epoch = "".join(line.format(n, 900 + n % 97 / 7, n / 1001, 5 / n) for n in range(1, 1001))
    epoch += "INFO:root:Epoch[7] Time cost=35.125\n"
    (path := Path(f"{megabytes}.log")).write_text(epoch * (megabytes * 10**6 // len(epoch)))
    return path


def _read(log: Path) -> None:
    if (reading := read_metrics(log, _METRICS, workers=1)).problems:
        raise SystemExit("; ".join(map(str, reading.problems)))


def _peak_bytes(log: Path) -> int:
    tracemalloc.start()
    try:
        _read(log)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
