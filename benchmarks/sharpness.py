"""How narrow the answers are, how soon they come, and what that costs in bias."""

import json
import re
import shutil
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import trainmark.api
from benchmarks.measure import TRAINMARK, Figure, paired_ratio, run_workflow, seconds_of
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.schema.files import RESULTS
from trainmark.system.folders import workflow_root

_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
_CELL = {"model": "mnist_mlp", "strategy": "single", "batch_size": 64, "warmup": 3, "seconds": 1}
# A step trains a small net in NumPy on WORK batches.
_LOOP = """\
import itertools, numpy as np, trainmark
WORK = {}
chance = np.random.default_rng(0)
x, y = chance.normal(size=(64, 128)), chance.normal(size=(64, 16))
first, second = chance.normal(size=(128, 64)) / 11, chance.normal(size=(64, 16)) / 8
for _ in trainmark.timed(itertools.count(), samples=64):
    for _ in range(WORK):
        hidden = np.tanh(x @ first)
        error = (hidden @ second - y) / 64
        first -= 1e-3 * x.T @ (error @ second.T * (1 - hidden**2))
        second -= 1e-3 * hidden.T @ error
"""


def default_grid(rounds: int) -> Iterator[Figure]:
    seconds, margins = _run_afresh("config.yaml", rounds, "summary", "metric == 'speedup' and workers == 2")
    yield Figure("the default grid", mean_interval([each / 60 for each in seconds]), "min", most=4)
    yield Figure("the median interval of its speedups", mean_interval(margins), "%", most=10)


def quick(rounds: int) -> Iterator[Figure]:
    seconds, margins = _run_afresh("examples/quick.yaml", rounds, "ratios", "metric == 'throughput'")
    yield Figure("make quick", mean_interval(seconds), "s", most=40)
    yield Figure("the interval of hybrid over imperative", mean_interval(margins), "%", most=15)


def fork_bias(rounds: int) -> Iterator[Figure]:
    """The forked and the cold cell take turns."""
    run_workflow(
        _CELL | {"tuning": [{"warm_start": False}, True], "seconds": 2, "paired": True, "repeats": rounds}
    )
    (row,) = trainmark.api.load().ratios.query("metric == 'throughput'").to_dict("records")
    ratio = Estimate(row["ratio"], row["ci_low"], row["ci_high"])
    yield Figure("throughput when forked, over cold", ratio, "x", least=0.97, most=1.03)


def turn_bias(rounds: int) -> Iterator[Figure]:
    """Runs alone cannot take turns with others, so this needs many rounds."""
    cells = _CELL | {"device": "cpu", "mode": ["imperative", "hybrid"], "repeats": rounds}
    benchmarks = [{"name": "alone", **cells}, {"name": "paired", "paired": True, **cells}]
    Path("config.yaml").write_text(json.dumps({"benchmarks": benchmarks}))
    seconds_of(TRAINMARK, "run", "config.yaml")
    runs = trainmark.api.load().runs.query("metric == 'throughput'")
    for mode, own in [*runs.groupby("mode"), ("both modes", runs)]:
        rates = own.pivot_table("value", "repeat", "benchmark", aggfunc=statistics.geometric_mean)
        ratio = paired_ratio(list(rates["paired"]), list(rates["alone"]))
        yield Figure(f"throughput in turns, over alone: {mode}", ratio, "x", least=0.97, most=1.03)


def ab_power(rounds: int) -> Iterator[Figure]:
    yield from _trials_of_ab(rounds, "8% more work", work=108, least=90)


def ab_alarms(rounds: int) -> Iterator[Figure]:
    yield from _trials_of_ab(rounds, "the same code", work=100, most=5)


def _trials_of_ab(trials: int, name: str, work: int, **target: float) -> Iterator[Figure]:
    for side, own in (("old", 100), ("new", work)):
        Path(side).mkdir()
        Path(side, "train.py").write_text(_LOOP.format(own))
    benchmark = {"name": "loop", "command": "{python} train.py", "device": "cpu", "seconds": 2, "warmup": 3}
    Path("config.yaml").write_text(json.dumps({"benchmarks": [benchmark]}))
    command = [str(TRAINMARK), "ab", "old", "new", "--threshold", "3%", "--budget", "88s"]
    verdicts, seconds = [], []
    for _ in range(trials):
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        seconds.append(time.perf_counter() - started)
        if not (verdict := re.search(r": 1 (\w+), in", done.stdout, re.MULTILINE)):
            raise SystemExit(done.stdout + done.stderr)
        verdicts.append(verdict[1])
    share = Estimate(100 * verdicts.count("slower") / trials)
    yield Figure(f"ab says slower for {name} ({dict(Counter(verdicts))})", share, "%", **target)
    yield Figure("a trial", mean_interval(seconds), "s", most=90)


def _run_afresh(config: str, rounds: int, table: str, rows: str) -> tuple[list[float], list[float]]:
    """For each round its seconds, and the median half-width of the chosen rows' intervals in percent."""
    seconds, margins = [], []
    for _ in range(rounds):
        shutil.rmtree(RESULTS, ignore_errors=True)
        seconds.append(seconds_of(TRAINMARK, "run", workflow_root() / config, env=_NO_GPU))
        chosen = getattr(trainmark.api.load(), table).query(rows)
        values = chosen["ratio" if table == "ratios" else "value"]
        margins.append(float((50 * (chosen["ci_high"] - chosen["ci_low"]) / values).median()))
    return seconds, margins
