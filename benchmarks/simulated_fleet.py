"""A fleet of made-up hosts, which answers the trials that the real decision asks for."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from trainmark.analysis.nodes.decision import decide
from trainmark.schema.nodes import Acceptance, Host, Reading, Trial, Work

SPEEDS = ("matmul", "memory", "allreduce", "write", "read")
# The noise of hosts that share a virtual machine with two cores, and whose links have a limited rate.
SHARED_MACHINE: dict[str, Any] = {
    "noise": 0.14,
    "noises": {"write": 0.25, "read": 0.25, "link": 0.015},
    "hiccups": 0.04,
    "drift": 0.3,
}


def hosts_named(count: int) -> list[Host]:
    return [Host(f"h{number}") for number in range(1, count + 1)]


@dataclass
class Fleet:
    hosts: list[Host]
    seed: int = 0
    # The true speed, where it is not 1, by the probe and the host or the pair: ("link", "h1", "h2").
    speeds: Mapping[tuple[str, ...], float] = field(default_factory=dict)
    # The standard deviation of a run's logarithm, and that of the probes for which it is another.
    noise: float = 0.02
    noises: Mapping[str, float] = field(default_factory=dict)
    # The share of values that a hiccup slows down, by up to five times their noise and at most by half.
    hiccups: float = 0
    # The share of the noise's variance that all hosts have in common, and that lasts for a few runs.
    drift: float = 0
    # It may change what a run has found.
    tamper: Callable[[Reading], Reading] = lambda reading: reading
    readings: list[Reading] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._chance = random.Random(self.seed)
        self._common = self._chance.gauss(0, 1)

    def accept(self) -> Acceptance:
        while (result := decide(self.hosts, self.readings)).trials:
            self.readings += map(self.run, result.trials)
        return result

    def run(self, trial: Trial) -> Reading:
        self._common = 0.6 * self._common + 0.8 * self._chance.gauss(0, 1)
        probes = (trial.probes or SPEEDS) if trial.work is Work.PROBES else (str(trial.work),)
        values = {probe: self._true_speed(probe, trial.hosts) * self._scatter(probe) for probe in probes}
        has_bits = trial.work is Work.PROBES and trial.probes is None
        return self.tamper(Reading(trial, values, "right" if has_bits else None))

    def _true_speed(self, probe: str, hosts: tuple[str, ...]) -> float:
        """A pair is as slow as the slowest of its parts."""
        if probe == Work.COST:
            return min(self._true_speed(each, hosts) for each in ("matmul", "training", "link"))
        slowest = min(self.speeds.get((probe, name), 1) for name in hosts)
        return min(slowest, self.speeds.get((probe, *hosts), math.inf))

    def _scatter(self, probe: str) -> float:
        noise, chance = self.noises.get(probe, self.noise), self._chance
        score = math.sqrt(self.drift) * self._common + math.sqrt(1 - self.drift) * chance.gauss(0, 1)
        hiccup = chance.uniform(0, min(0.5, 5 * noise)) if chance.random() < self.hiccups else 0
        return math.exp(noise * score) * (1 - hiccup)
