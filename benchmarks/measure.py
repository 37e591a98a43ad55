"""Commands against the clock, in interleaved rounds."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.schema.files import SUMMARY_CSV
from trainmark.store.tables.frames import read_table

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
TRAINMARK = Path(sys.executable).with_name("trainmark")
# horovodrun and torchrun listen on every interface.
OFFLINE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")


@dataclass(frozen=True)
class Figure:
    name: str
    estimate: Estimate
    unit: str
    least: float = -math.inf
    most: float = math.inf

    @property
    def is_met(self) -> bool:
        return self.least <= self.estimate.value <= self.most

    def __str__(self) -> str:
        value, low, high = self.estimate.value, self.estimate.low, self.estimate.high
        text = f"{self.name}: {value:.3g} {self.unit}" + (f" [{low:.3g}, {high:.3g}]" if high else "")
        for word, bound in (("at least", self.least), ("at most", self.most)):
            if math.isfinite(bound):
                is_met = value >= bound if word == "at least" else value <= bound
                text += f"; target {word} {bound:g}: {'met' if is_met else 'MISSED'}"
                text += ", but the interval includes it" * bool(low and high and low < bound < high)
        return text


def interleaved(rounds: int, **sides: Callable[[], T]) -> dict[str, list[T]]:
    """Every other round goes backwards, so that drift favours no side."""
    samples: dict[str, list[T]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            samples[name].append(sides[name]())
    return samples


def paired_ratio(these: Sequence[float], those: Sequence[float]) -> Estimate:
    """The geometric mean of the rounds' ratios, with its 95% interval."""
    logs = mean_interval([math.log(a / b) for a, b in zip(these, those, strict=True)], signed=True)
    low, high = (None if end is None else math.exp(end) for end in (logs.low, logs.high))
    return Estimate(math.exp(logs.value), low, high)


def output_of(*command: object, env: Mapping[str, str] = {}, status: int = 0) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, env={**os.environ, **env}, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def timed_lines(*command: object, env: Mapping[str, str] = {}) -> list[tuple[float, str]]:
    """What it prints, with the time at which each line arrives."""
    words = list(map(str, command))
    with subprocess.Popen(
        words, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or ()]
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{''.join(line for _, line in lines[-40:])}")
    return lines


def seconds_of(*command: object, env: Mapping[str, str] = {}) -> float:
    started = time.perf_counter()
    output_of(*command, env=env)
    return time.perf_counter() - started


def cpu_seconds_of(*command: object) -> float:
    """With those of all the processes that it waits for."""
    before = os.times()
    output_of(*command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def run_workflow(benchmark: Mapping[str, object]) -> float:
    """In the working directory. Returns the seconds from the command to the report."""
    config = {"repeats": 1, "benchmarks": [{"name": "bench", "device": "cpu", **benchmark}]}
    Path("config.yaml").write_text(json.dumps(config))
    return seconds_of(TRAINMARK, "run", "config.yaml")


def reported(metric: str) -> float:
    (value,) = read_table(SUMMARY_CSV).query("metric == @metric")["value"]
    return float(value)
