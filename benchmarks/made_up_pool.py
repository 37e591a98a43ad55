"""Made-up hosts for the whole of `trainmark accept`. Each run is a log that is written at once."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from trainmark.schema import probes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import log_path
from trainmark.schema.pool import Host, Pool, Reach
from trainmark.schema.run import Run, now
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workflow.pool.dispatch import Dispatcher


def made_up_host(name: str, gpus: tuple[str, ...] = ()) -> Host:
    of_gpus = [{"gpu": model, "driver": "580"} for model in gpus]
    hardware = {"cpu": "Made-up processor", "cores": 64, "memory_gib": 512} | (of_gpus or [{}])[0]
    return Host(name, hardware, gpus, of_gpus, boot="first")


@dataclass
class MadeUpPool:
    hosts: list[Host]
    missing: dict[str, Diagnostic] = field(default_factory=dict)
    noise: float = 0
    seed: int = 0
    # The speed of all that a host takes part in, where it is not 1, and its digest, where that is not 0.
    speeds: dict[str, float] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    # It is called before each run, and may return the record of one that has failed.
    before_run: Callable[[Spec], Run | None] = lambda _: None
    started: list[Spec] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._chance = random.Random(self.seed)

    @contextmanager
    def in_place_of_hosts(self) -> Iterator[None]:
        """Replace the survey, and the start of runners. All else is real."""

        def run_jobs(_: Dispatcher, jobs: list[Any]) -> None:
            for job in jobs:
                self._run(job[0].spec)

        pool = Pool(Reach.SSH, tuple(self.hosts), self.missing)
        with (
            mock.patch("trainmark.workflow.accept.session.find_pool", return_value=pool),
            mock.patch.object(Dispatcher, "run", run_jobs),
        ):
            yield

    def _run(self, spec: Spec) -> None:
        hosts, store = spec.settings.nodelist.split(","), Store()
        if store.read_run(spec.cell, 1):  # as a runner keeps a result
            return
        record = self.before_run(spec) or Run(
            Status.OK, started=now(), ended=now(), hosts=hosts, wall_time=10.0
        )
        self.started.append(spec)
        store.write_run(spec.cell, 1, record)
        software = "Software: " + ", ".join(f"{name} {version}" for name, version in spec.software.items())
        lines = self._of_training(spec, hosts) if spec.training else self._of_probes(spec, hosts)
        log_path(spec.cell, 1).write_text("".join(f"[rank0]: {line}\n" for line in [software, *lines]))

    def _speed(self, hosts: list[str]) -> float:
        slowest = min(self.speeds.get(name, 1) for name in hosts)
        return 100 * slowest * math.exp(self._chance.gauss(0, self.noise))

    def _of_probes(self, spec: Spec, hosts: list[str]) -> Iterator[str]:
        assert isinstance(spec.settings, ProbeSettings)
        for figure in probes.FIGURES.values():
            if figure.probe in spec.settings.probes:
                yield f"{figure.title}: {self._speed(hosts) if figure.unit else 0:g} {figure.unit}".rstrip()
        if probes.BITS in spec.settings.probes:
            yield probes.DIGEST(digest=self.digests.get(hosts[0], "0"))

    def _of_training(self, spec: Spec, hosts: list[str]) -> Iterator[str]:
        workers, device, rate = spec.settings.workers, spec.settings.device, self._speed(hosts)
        for number in range(workers):
            yield f"Worker {number}: {device} on {hosts[number * len(hosts) // workers]}, {device}"
            yield f"Initial weights: 0a on replica {number} of {workers}"
            yield f"Final weights: 0b on replica {number} of {workers}"
        yield from ("Parameters: 1000", "Startup time: 1 s", "Training loss 0.5, on 100 examples")
        yield from (f"Timed: 100 steps, 100 samples, {100 / rate:f} s", f"Step time: {1000 / rate:f} ms")
        yield f"Throughput: {rate:f} samples/s in total, {rate / workers:f} per worker"
