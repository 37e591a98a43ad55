"""Gives each worker its cores and its GPU."""

import os
from itertools import zip_longest
from typing import NamedTuple

from trainmark.messages.errors import UserError
from trainmark.schema.settings import Settings
from trainmark.system.gpus import Gpu
from trainmark.system.machine import CAN_PIN, physical_cores


class Slot(NamedTuple):
    cores: list[int]
    gpus: list[str]


def place(settings: Settings, cores: list[int], gpus: list[Gpu]) -> tuple[list[Slot], bool]:
    """Return a slot for each worker that this node has at one time, and whether they must share cores."""
    if settings.strategy_args.ray_address:
        return [Slot(cores, gpus=[])], False  # the workers run elsewhere
    if settings.shell_folder:  # not `cores`, which a cgroup's quota has cut short
        allowed = sorted(os.sched_getaffinity(0)) if CAN_PIN else cores
        return [Slot(allowed, [gpu.uuid for gpu in gpus])], False
    each = settings.strategy_args.gpus_per_worker
    threads = settings.threads * each
    count = max(settings.worker_counts) // each // settings.nodes
    needed = settings.gpus_needed // settings.nodes
    if len(gpus) < needed:
        raise UserError(f"it needs {needed} GPUs on this node, and {len(gpus)} are there. Check nvidia-smi")
    own_gpus = [gpus[:needed][rank * each : (rank + 1) * each] for rank in range(count)]
    near = [frozenset[int]().union(*(gpu.near_cpus for gpu in own)) for own in own_gpus]
    physical = physical_cores(cores)
    own_cores = _on_whole_cores(physical, threads, near)
    # On a CPU, two hyperthreads do far less than two cores. Feeding a GPU, they are enough.
    needs_hyperthreads = count > 1 and not settings.on_gpu and count * threads > len(physical)
    oversubscribed = needs_hyperthreads or not own_cores
    own_cores = own_cores or [
        sorted({cores[(rank * threads + thread) % len(cores)] for thread in range(threads)})
        for rank in range(count)
    ]
    slots = [Slot(cpus, [gpu.uuid for gpu in own]) for cpus, own in zip(own_cores, own_gpus, strict=True)]
    if not settings.pins_cores:
        # They still get no more cores than they asked for, or one worker would have the machine.
        shared = merged(slots).cores
        slots = [Slot(shared, slot.gpus) for slot in slots]
    return slots, oversubscribed


def _on_whole_cores(physical: list[list[int]], threads: int, near: list[frozenset[int]]) -> list[list[int]]:
    """Return for each worker CPUs on physical cores that no other uses, or nothing if there are too few."""
    wanted, free = min(threads, len(physical) // len(near)), list(physical)
    taken: list[list[list[int]]] = [[] for _ in near]
    # Every worker first takes what lies near its GPU, so that none takes what another is near to.
    for anywhere in (False, True):
        for own, cpus in zip(taken, near, strict=True):
            own += [core for core in free if anywhere or core[0] in cpus][: wanted - len(own)]
            free = [core for core in free if core not in own]
    # The first thread of each core comes before any second one.
    found = [[cpu for row in zip_longest(*own) for cpu in row if cpu is not None][:threads] for own in taken]
    return [sorted(cpus) for cpus in found] if all(len(cpus) == threads for cpus in found) else []


def own_share(settings: Settings, cores: list[int], position: int, sharers: int) -> list[int]:
    """Return the cores for one of a run's nodes that are really one machine, if there are enough for each."""
    physical = physical_cores(cores)
    if settings.on_gpu or len(physical) < sharers * settings.threads * settings.workers_per_node:
        return cores
    each = len(physical) // sharers
    return sorted(cpu for core in physical[position * each : (position + 1) * each] for cpu in core)


def merged(slots: list[Slot]) -> Slot:
    """Return one slot with all these cores and GPUs, for a program that starts its own workers."""
    return Slot(sorted({core for slot in slots for core in slot.cores}), [g for s in slots for g in s.gpus])
