"""Judges a built-in run from its log: a fast wrong run is not a result."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from trainmark.common.store import Spec
from trainmark.extract.lines import read_lines

# What a run that fails these checks must not report.
SPEED_METRICS = (
    "throughput",
    "throughput_per_worker",
    "step_time",
    "total_training_time",
    "epoch_time",
    "time_to_target",
    "forward_time",
    "backward_time",
)

_FACT = re.compile(r"(Worker|Software|Initial weights|Final weights|Warm-up): (.+)")
_LOSS = re.compile(r"Training loss ([^\s,]+)")
_REQUIRED = {"Worker", "Software", "Initial weights", "Final weights"}

Facts = dict[int | None, dict[str, str]]


def check_training(log: Path, spec: Spec) -> tuple[list[str], list[str]]:
    """The problems that make the run invalid, and notices that do not."""
    facts: Facts = defaultdict(dict)
    finite_loss = True
    for line in read_lines(log):
        if fact := _FACT.match(line.text):
            facts[line.rank][fact[1]] = fact[2]
        elif loss := _LOSS.search(line.text):
            finite_loss &= math.isfinite(float(loss[1]))
    workers = spec.settings["workers"]
    finished = [rank for rank, known in facts.items() if known.keys() >= _REQUIRED]
    if finished != list(facts) or set(finished) != set(range(workers)):
        return [f"{len(finished)} of {workers} workers reported a finished training in {log}"], []
    problems = [*_as_planned(facts, spec), *_learned_together(facts, finite_loss)]
    notices = []
    if "did not settle" in facts[0].get("Warm-up", ""):
        notices.append("Step times did not settle during warm-up. Free the machine, or give a longer warmup.")
    if spec.settings["device"] == "gpu" and spec.software.get("transport") == "gloo" and workers > 1:
        notices.append(
            "Gradients went through host memory, which limits scaling. Install a Horovod with NCCL."
        )
    return list(dict.fromkeys(problems)), notices


def _as_planned(facts: Facts, spec: Spec) -> Iterator[str]:
    for rank, known in facts.items():
        planned = f"rank {rank} of {spec.settings['workers']} on {spec.settings['device']}"
        if known["Worker"] != planned:
            yield f"a worker ran as {known['Worker']}, and not as {planned}. Check env and the devices"
        used = dict(item.split(" ", 1) for item in known["Software"].split(", "))
        for name, version in spec.software.items():
            if _release(used.get(name, "none")) != _release(version):
                yield f"it ran with {name} {used.get(name, 'none')}, and not {version}. Check PYTHONPATH"


def _learned_together(facts: Facts, finite_loss: bool) -> Iterator[str]:
    final = {known["Final weights"] for known in facts.values()}
    if not finite_loss or "not-finite" in final:
        yield "training diverged: the loss or the weights are not finite. Lower learning_rate"
    elif any(known["Initial weights"] == known["Final weights"] for known in facts.values()):
        yield "the weights did not move. Raise learning_rate"
    elif len(final) > 1:
        yield "the workers ended with different weights, so gradients were not synchronised. Check Horovod"


def _release(version: str) -> list[str]:
    """A package and its module spell suffixes differently: 2.15.0.post1 calls itself 2.15.0."""
    return re.findall(r"\d+", version)[:3] or [version]
