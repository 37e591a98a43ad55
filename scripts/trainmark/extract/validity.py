"""Judges a built-in run from its log: a fast wrong run is not a result."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from trainmark.extract.lines import read_lines
from trainmark.schema import catalog
from trainmark.schema.spec import Spec

# All that a run which fails these checks still reports: what tells why, and nothing of its speed.
KEPT_METRICS = re.compile(r"(train|validation|test)_\w+|parameters|startup_time")

_FACTS = {
    "worker": re.compile(r"Worker (\d+): (\w+) on "),
    "software": re.compile(r"Software: (.+)"),
    "initial": re.compile(r"Initial weights: (\S+) "),
    "final": re.compile(r"Final weights: (\S+) on replica (\d+) of (\d+)"),
    "loss": re.compile(r"Training loss ([^\s,]+)"),
    "unsettled": re.compile(r"Warm-up: (\d+) steps, did not settle"),
    "optimizer": re.compile(r"Replaced optimizer: (\S+) at learning rate (\S+)"),
    "recovery": re.compile(r"Recovered: "),
}

# The groups of each line that states a fact.
Facts = dict[str, list[tuple[str, ...]]]


def check_training(log: Path, spec: Spec) -> tuple[list[str], list[str]]:
    """The problems that make the run invalid, and notices that do not."""
    facts = read_facts(log)
    planned = catalog.worker_counts(spec.settings)
    finished = sorted((int(replica), int(size)) for _, replica, size in facts["final"])
    if finished != [(replica, planned[-1]) for replica in range(planned[-1])]:
        sizes = " or ".join(sorted({str(size) for _, size in finished}))
        seen = f", in a world of {sizes}" if sizes not in ("", str(planned[-1])) else ""
        hint = ". Check that each fault's step is reached" if len(planned) > 1 else ""
        return [
            f"{len(finished)} of {planned[-1]} workers reported a finished training{seen}, in {log}{hint}"
        ], []
    problems = [*as_planned(facts, spec), *_learned_together(facts)]
    if len(planned) > 1 and not facts["recovery"]:
        problems.append("the training ended before its faults. Give them an earlier step")
    notices = []
    for (steps,) in facts["unsettled"]:
        notices.append(
            f"Step times did not settle in {steps} steps of warm-up. Free the machine, or set warmup."
        )
    notices += [_replaced(name, rate, spec) for name, rate in facts["optimizer"]]
    if spec.settings["device"] == "gpu" and spec.software.get("transport") == "gloo" and planned[0] > 1:
        notices.append(
            "Gradients went through host memory, which limits scaling. Install a Horovod with NCCL."
        )
    return list(dict.fromkeys(problems)), notices


def _replaced(name: str, rate: str, spec: Spec) -> str:
    remedy = (
        f"To come close to it, add: optimizer: {name}, learning_rate: {rate}"
        if name in catalog.OPTIMIZERS
        else f"Choose the nearest with the key optimizer: {', '.join(catalog.OPTIMIZERS)}"
    )
    return (
        f"The model's own optimizer ({name} at learning rate {rate}) was replaced by "
        f"{spec.settings['optimizer']} at {spec.settings['learning_rate']:g}. {remedy}"
    )


def read_facts(log: Path) -> Facts:
    facts: Facts = defaultdict(list)
    for line in read_lines(log):
        for name, pattern in _FACTS.items():
            if match := pattern.match(line.text):
                facts[name].append(match.groups())
    return facts


def as_planned(facts: Facts, spec: Spec) -> Iterator[str]:
    kinds, replicas = {int(number): kind for number, kind in facts["worker"]}, catalog.replicas(spec.settings)
    extra_cpu = replicas - 1 if spec.settings.get("strategy_args", {}).get("with_cpu") else None
    for number in sorted({*kinds, *range(replicas)}):
        planned = "cpu" if number == extra_cpu else spec.settings["device"]
        if (kind := kinds.get(number, "no device")) != planned:
            yield f"worker {number} ran on {kind}, and not on {planned}. Check env and the devices"
    for (line,) in facts["software"] or [("nothing known",)]:
        used = dict(item.split(" ", 1) for item in line.split(", "))
        for name, version in spec.software.items():
            if _release(used.get(name, "none")) != _release(version):
                yield f"it ran with {name} {used.get(name, 'none')}, and not {version}. Check PYTHONPATH"


def _learned_together(facts: Facts) -> Iterator[str]:
    final = {weights for weights, *_ in facts["final"]}
    if not all(math.isfinite(float(loss)) for (loss,) in facts["loss"]) or "not-finite" in final:
        yield "training diverged: the loss or the weights are not finite. Lower learning_rate"
    elif final & {weights for (weights,) in facts["initial"]}:
        yield "the weights did not move. Raise learning_rate"
    elif len(final) > 1:
        yield (
            "the workers ended with different weights, so gradients were not synchronised. "
            "Run `snakemake conformance`"
        )


def _release(version: str) -> list[str]:
    """A package and its module spell suffixes differently: 2.15.0.post1 calls itself 2.15.0."""
    return re.findall(r"\d+", version)[:3] or [version]
