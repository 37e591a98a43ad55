"""What the workflow itself costs."""

import contextlib
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Figure, paired_ratio, run_workflow
from trainmark.analysis.intervals import mean_interval
from trainmark.extract.metrics import read_metrics
from trainmark.schema.estimate import Estimate
from trainmark.schema.files import INDEX_HTML
from trainmark.schema.metric import Metric

_RUNS = 1000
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
    yield Figure("each of 1,000 runs", mean_interval([s / _RUNS for s in seen["many"]]), "s", most=0.25)
    yield Figure("1,000 runs over 100", paired_ratio(seen["many"], seen["few"]), "x", most=12)
    yield Figure("the rerun that does nothing", mean_interval(seen["again"]), "s", most=6)
    yield Figure("one new cell among them", mean_interval(seen["one more"]), "s", most=20)
    yield Figure("their report", mean_interval(seen["page"]), "MB", most=10)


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
        raise SystemExit("; ".join(reading.problems))


def _peak_bytes(log: Path) -> int:
    tracemalloc.start()
    try:
        _read(log)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
