"""Gives each worker its cores and its GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainmark.launch import tuning
from trainmark.schema import catalog
from trainmark.schema.errors import UserError
from trainmark.system.machine import Gpu


@dataclass(frozen=True)
class Slot:
    cores: list[int]
    gpus: list[str]


def place(settings: Mapping[str, Any], cores: list[int], gpus: list[Gpu]) -> tuple[list[Slot], bool]:
    """A slot for each worker that this node has at one time, and whether they have to share cores."""
    if settings.get("strategy_args", {}).get("ray_address"):
        return [Slot(cores, gpus=[])], False  # the workers run elsewhere
    each = settings.get("strategy_args", {}).get("gpus_per_worker", 1)
    nodes, threads = settings.get("nodes", 1), settings["threads"] * each
    count, needed = (
        max(catalog.worker_counts(settings)) // each // nodes,
        catalog.gpus_needed(settings) // nodes,
    )
    if len(gpus) < needed:
        raise UserError(f"it needs {needed} GPUs on this node, and {len(gpus)} are there. Check nvidia-smi")
    slots = [
        Slot(
            cores=sorted({cores[(rank * threads + thread) % len(cores)] for thread in range(threads)}),
            gpus=[gpu.uuid for gpu in gpus[:needed][rank * each : (rank + 1) * each]],
        )
        for rank in range(count)
    ]
    if not tuning.is_on(settings, "pinning"):
        # They still get no more cores than they asked for, or one worker would have the machine.
        shared = joined(slots).cores
        slots = [Slot(shared, slot.gpus) for slot in slots]
    return slots, count * threads > len(cores)


def joined(slots: list[Slot]) -> Slot:
    """For a program that starts its own workers."""
    return Slot(sorted({core for slot in slots for core in slot.cores}), [g for s in slots for g in s.gpus])
