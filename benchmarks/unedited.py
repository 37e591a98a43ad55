"""`trainmark time` on an unedited PyTorch script: what its hooks cost, and how soon and well it answers."""

import json
import math
import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import trainmark.api
from benchmarks.measure import HERE, TRAINMARK, Figure, output_of, paired_ratio, seconds_of
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval

_SCRIPT = sys.executable, str(HERE / "plain_torch.py")
_RESULT = Path("result.json")
_TRIAL_SECONDS = 90
_PLANTED_SHARE = 0.15
_HYPERFINE_RUNS = 10
_TIME_A_SORT = """\
import statistics, sys, timeit, torch
print(1000 * statistics.median(timeit.repeat(torch.rand(int(sys.argv[1])).sort, number=1, repeat=100)))
"""


def hooks(rounds: int) -> Iterator[Figure]:
    """The hooks' cost is lost in the noise of a whole step, so it comes from the same model at width 1."""
    width, milliseconds = _width_for(10, env={"OMP_NUM_THREADS": "1"})
    unedited, edited = _step_times(rounds, width)
    name = f"an unedited script over the same with timed, at {milliseconds:.0f} ms a step"
    yield Figure(name, paired_ratio(edited, unedited), "x", least=0.98, most=1.02)
    shares = [100 * (hooked - plain) / 10 for hooked, plain in zip(*_step_times(rounds, 1), strict=True)]
    yield Figure("the hooks' share of a 10 ms step", mean_interval(shares, signed=True), "%", most=1)


def time_to_ratio(trials: int) -> Iterator[Figure]:
    width, milliseconds = _width_for(20)
    cells, seconds = zip(*(_trial(width, "--width", width * 5 // 4) for _ in range(trials)), strict=True)
    yield Figure(f"to a ratio, at {milliseconds:.0f} ms a step", mean_interval(seconds), "s", most=60)
    margins = [50 * (cell["ratio_high"] - cell["ratio_low"]) / cell["ratio"] for cell in cells]
    yield Figure("its interval", mean_interval(margins), "%", most=3)


def time_power(trials: int) -> Iterator[Figure]:
    width, _ = _width_for(20)
    more = "--width", _with_more_work(width)
    cells, seconds = zip(*(_trial(width, *more, budget=True) for _ in range(trials)), strict=True)
    verdicts = Counter(cell["verdict"] for cell in cells)
    share = Estimate(100 * verdicts["slower"] / trials)
    yield Figure(f"time says slower for 8% more work ({dict(verdicts)})", share, "%", least=90)
    yield Figure("its ratio of the times", mean_interval([1 / cell["ratio"] for cell in cells]), "x")
    yield Figure("a trial", mean_interval(seconds), "s", most=_TRIAL_SECONDS)


def hyperfine_power(trials: int) -> Iterator[Figure]:
    """The question of `time_power`, with as many steps as let hyperfine's runs fill the same time."""
    if not shutil.which("hyperfine"):
        print("hyperfine is skipped, because it is not installed. Debian and conda-forge have it.")
        return
    width, milliseconds = _width_for(20)
    start = seconds_of(*_SCRIPT, "--width", width, "--steps", 1)
    steps = max(10, round(1000 * (_TRIAL_SECONDS / (2 * _HYPERFINE_RUNS) - start) / milliseconds))
    commands = [_command("--width", each, "--steps", steps) for each in (width, _with_more_work(width))]
    ratios, spreads, seconds = [], [], []
    for _ in range(trials):
        seconds.append(
            seconds_of("hyperfine", "--runs", _HYPERFINE_RUNS, "--export-json", _RESULT, *commands)
        )
        old, new = json.loads(_RESULT.read_text())["results"]
        ratios.append(new["mean"] / old["mean"])
        # This is the ± of its closing line.
        spreads.append(ratios[-1] * math.hypot(*(side["stddev"] / side["mean"] for side in (old, new))))
    found = sum(ratio - spread > 1 for ratio, spread in zip(ratios, spreads, strict=True))
    yield Figure(
        "hyperfine's ratio for 8% more work is above 1 by its ±", Estimate(100 * found / trials), "%"
    )
    yield Figure(f"its ratio of the times, with {steps} steps", mean_interval(ratios), "x")
    yield Figure("its ±", mean_interval(spreads), "x")
    yield Figure("a trial", mean_interval(seconds), "s")


def why_power(trials: int) -> Iterator[Figure]:
    """The trials take the three places in turn."""
    width, milliseconds = _width_for(20)
    planted = _PLANTED_SHARE * milliseconds
    places = [
        ("input", "--loader-ms", planted),
        ("optimizer", "--optimizer-ms", planted),
        ("sort", "--sort", _sort_size_for(planted)),
    ]
    found: dict[str, list[bool]] = {}
    seconds = []
    for number in range(trials):
        place, *options = places[number % len(places)]
        cell, took = _trial(width, "--width", width, *options, budget=True, why=True)
        found.setdefault(place, []).append(_is_named_first(place, cell["why"] or []))
        seconds.append(took)
    counts = ", ".join(f"{place} {sum(each)} of {len(each)}" for place, each in found.items())
    share = Estimate(100 * sum(map(sum, found.values())) / trials)
    yield Figure(f"a planted slowdown of 15% is named first ({counts})", share, "%", least=90)
    yield Figure("a trial", mean_interval(seconds), "s")


def why_alarms(trials: int) -> Iterator[Figure]:
    width, _ = _width_for(20)
    # The same width, spelt so that it makes a command of its own.
    cells = [_trial(width, f"--width={width}", budget=True, why=True)[0] for _ in range(trials)]
    verdicts, causes = Counter(cell["verdict"] for cell in cells), sum(bool(cell["why"]) for cell in cells)
    alarms = sum(cell["verdict"] == "slower" or bool(cell["why"]) for cell in cells)
    name = f"the same code is slower or has a cause ({dict(verdicts)}, {causes} with a cause)"
    yield Figure(name, Estimate(100 * alarms / trials), "%", most=5)


def _command(*options: object) -> str:
    return shlex.join([*_SCRIPT, *map(str, options)])


def _trial(width: int, *options: object, budget: bool = False, why: bool = False) -> tuple[Any, float]:
    """Time the script with these options against its plain form. Return its cell, and the call's seconds."""
    flags = ["--budget", f"{_TRIAL_SECONDS - 2}s"] * budget + ["--why"] * why
    started = time.perf_counter()
    output_of(TRAINMARK, "time", _command("--width", width), _command(*options), "--json", _RESULT, *flags)
    return json.loads(_RESULT.read_text())["cells"][1], time.perf_counter() - started


def _step_times(rounds: int, width: int) -> tuple[list[float], list[float]]:
    """Return each round's milliseconds for a step of the unedited script, and of the one with `timed`."""
    cases = [
        {"label": "unedited", "command": _command("--width", width), "timed": True},
        {"label": "edited", "command": _command("--width", width, "--timed")},
    ]
    benchmark = {"name": "hooks", "device": "cpu", "seconds": 4, "paired": True, "cases": cases}
    Path("config.yaml").write_text(json.dumps({"repeats": rounds, "benchmarks": [benchmark]}))
    output_of(TRAINMARK, "run", "config.yaml")
    times = trainmark.api.load().runs.query("metric == 'step_time'").pivot_table("value", "repeat", "label")
    return list(times["unedited"]), list(times["edited"])


def _width_for(milliseconds: float, env: Mapping[str, str] = {}) -> tuple[int, float]:
    """Return the width at which a step takes about that long on this machine, and how long it does take."""

    def measure(width: int) -> float:
        return float(output_of(*_SCRIPT, "--width", width, "--steps", 100, env=env))

    width = 1000
    for _ in range(2):
        width = 100 * max(1, round(width * milliseconds / measure(width) / 100))
    return width, measure(width)


def _with_more_work(width: int) -> int:
    return width * 108 // 100


def _sort_size_for(milliseconds: float) -> int:
    size = 30_000
    for _ in range(2):
        size = round(size * milliseconds / float(output_of(sys.executable, "-c", _TIME_A_SORT, size)))
    return size


def _is_named_first(place: str, causes: list[dict[str, Any]]) -> bool:
    """Tell whether the first cause is the place. An operator may come after the phase that holds it."""
    names = [cause["name"] for cause in causes]
    if place == "sort":
        names = [name.removeprefix("aten::") for name in names if name != "forward"]
    return names[:1] == [place]
