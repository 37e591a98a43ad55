"""Our PyTorch step against DDP scripts under torchrun, in paired turns."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import HERE, OFFLINE, TRAINMARK, Figure, output_of
from trainmark.analysis.stats.estimate import Estimate
from trainmark.api import load

_GPT = {"layers": 4, "heads": 4, "width": 128, "context": 128, "vocabulary": 2000, "dropout": 0}
_CELLS: list[dict[str, Any]] = [
    {"model": "mnist_cnn", "batch_size": 64},
    {"model": "gpt", "model_args": _GPT, "batch_size": 4},
]


def torch_step(rounds: int) -> Iterator[Figure]:
    benchmarks = [_benchmark(cell, workers) for cell in _CELLS for workers in (1, 2)]
    Path("config.yaml").write_text(json.dumps({"repeats": rounds, "benchmarks": benchmarks}))
    output_of(*OFFLINE, TRAINMARK, "run", "config.yaml")
    for row in load(".").ratios.query("metric == 'throughput'").to_dict("records"):
        ours = Estimate(1 / row["ratio"], 1 / row["ci_high"], 1 / row["ci_low"])
        yield Figure(f"{row['benchmark']}, over {row['label']}", ours, "x", least=0.98)


def _benchmark(cell: dict[str, Any], workers: int) -> dict[str, Any]:
    command = shlex.join([str(HERE / "plain_ddp.py"), json.dumps(cell)])
    cases = [
        {"label": "ours", "framework": "torch", **cell},
        {"label": "a plain script", "launcher": "torchrun", "command": command},
        {"label": "a tuned script", "launcher": "torchrun", "command": f"{command} --tuned"},
    ]
    name = f"{cell['model']} on {workers} worker(s)"
    return {"name": name, "device": "cpu", "workers": workers, "seconds": 4, "paired": True, "cases": cases}
