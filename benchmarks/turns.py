"""Whether turns change the answer for loops whose steps are not all alike."""

import json
import shlex
import statistics
import timeit
from collections.abc import Iterator
from pathlib import Path

import trainmark.api
from benchmarks.measure import HERE, TRAINMARK, Figure, output_of, paired_ratio
from benchmarks.uneven_loops import LOOPS, work_for
from trainmark.analysis.stats.estimate import Estimate

_REFUSED = "read_ahead"


def sleeping_loops(rounds: int) -> Iterator[Figure]:
    yield from _in_turns_over_alone(rounds, spins=0)
    _run(rounds, _REFUSED, spins=0, status=1)
    runs = trainmark.api.load().runs
    valid = runs.query("status != 'invalid'").drop_duplicates(["cell", "repeat"])
    yield Figure(f"{_REFUSED}: runs that are not invalid", Estimate(len(valid)), "runs", most=0)


def working_loops(rounds: int) -> Iterator[Figure]:
    """These meet the machine's drift, which nothing cancels for the runs alone. So they need many rounds."""
    seconds = min(timeit.repeat(lambda: work_for(1000, 1000), number=1, repeat=10))
    yield from _in_turns_over_alone(rounds, spins=round(1000 / seconds))


def _in_turns_over_alone(rounds: int, spins: int) -> Iterator[Figure]:
    for loop in (name for name in LOOPS if name != _REFUSED):
        _run(rounds, loop, spins)
        runs = trainmark.api.load().runs.query("metric in ('step_time', 'between_epochs_time')")
        steps = runs.groupby(["benchmark", "cell", "repeat"], as_index=False)[["value"]].sum()
        times = steps.pivot_table("value", "repeat", "benchmark", aggfunc=statistics.geometric_mean)
        ratio = paired_ratio(list(times["alone"]), list(times["paired"]))
        name = f"{loop}, {'working' if spins else 'sleeping'}: steps a second in turns, over alone"
        yield Figure(name, ratio, "x", least=0.97, most=1.03)


def _run(rounds: int, loop: str, spins: int, status: int = 0) -> None:
    """Run the loop alone, and in turns with a copy of itself."""
    script = shlex.quote(str(HERE / "uneven_loops.py"))
    keys = {"command": f"{{python}} {script} {loop} {spins} {{copy}}", "device": "cpu", "seconds": 4}
    benchmarks = [
        {"name": "alone", "params": {"copy": [0]}, **keys},
        {"name": "paired", "params": {"copy": [1, 2]}, "paired": True, **keys},
    ]
    config = {"repeats": rounds, "defaults": {"timeout": "2m"}, "benchmarks": benchmarks}
    Path("config.yaml").write_text(json.dumps(config))
    output_of(TRAINMARK, "run", "config.yaml", status=status)
