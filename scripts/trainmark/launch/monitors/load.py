"""How long a run had to wait for its cores, because other programs or a hypervisor had them."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from trainmark.system.processes import process_tree

# The kernel counts in ticks, so a shorter run would show noise.
_SHORTEST_SECONDS = 1.0
_SHORTEST_INTERVAL = 0.25
# Sampling may take this share of one core, so it slows down for runs with many threads.
_CPU_SHARE = 0.003


class LoadMeter:
    def __init__(self, cores: list[int]) -> None:
        self._cores = cores
        self._started = list(self._read())
        self._due = time.monotonic() + _SHORTEST_INTERVAL
        # For each thread that was seen, the nanoseconds that it has run, and has waited for a core.
        self._threads: dict[str, tuple[int, int]] = {}

    def sample(self) -> None:
        """Note how long each thread has waited, because the kernel forgets that when the thread ends."""
        if time.monotonic() < self._due:
            return
        before = time.thread_time()
        for process in process_tree.descendants():
            with suppress(OSError, ValueError):
                for thread in Path(f"/proc/{process.pid}/task").iterdir():
                    ran, waited, *_ = (thread / "schedstat").read_bytes().split()
                    self._threads[thread.name] = int(ran), int(waited)
        self._due = time.monotonic() + max(_SHORTEST_INTERVAL, (time.thread_time() - before) / _CPU_SHARE)

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self._read()
        yield
        self._due += time.monotonic() - before[0]
        self._started = [
            start + now - then for start, now, then in zip(self._started, self._read(), before, strict=True)
        ]

    def figures(self, own_seconds_elsewhere: float = 0.0) -> dict[str, float | None]:
        """Return other load and steal in percent of the run's time, once the run's processes are reaped."""
        seconds, busy, stolen, of_the_runner, of_the_run = (
            now - then for now, then in zip(self._read(), self._started, strict=True)
        )
        if seconds < _SHORTEST_SECONDS:
            return {"other_load": None, "steal": None}
        of_the_run += own_seconds_elsewhere
        share = 100 / (seconds * len(self._cores))
        # Its threads also wait for each other, and others may use the cores that it leaves idle.
        of_others = max(0, busy - of_the_runner - of_the_run)
        other_load = min(of_others * share, 100 * self._waiting_share(seconds, of_the_run))
        return {
            "other_load": round(other_load, 1) if self._threads else None,
            "steal": round(stolen * share, 1),
        }

    def _waiting_share(self, seconds: float, cpu_seconds: float) -> float:
        """Return the share of the time for which the run's threads waited for a core.

        A run that sleeps while a daemon works for it, as under `docker run`, hardly waits at all.
        """
        ran, waited = (sum(each[part] for each in self._threads.values()) for part in (0, 1))
        # Threads that ended between two samples are taken to have fared like the others.
        waited_seconds = cpu_seconds * waited / ran if ran else 0.0
        return waited_seconds / max(seconds, cpu_seconds + waited_seconds)

    def _read(self) -> tuple[float, ...]:
        times = [each for core, each in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return (
            time.monotonic(),
            sum(each.user + each.nice + each.system for each in times),
            sum(getattr(each, "steal", 0) for each in times),
            *(usage.ru_utime + usage.ru_stime for usage in usages),
        )
