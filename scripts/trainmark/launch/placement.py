"""Gives each worker its cores and its GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trainmark.common.errors import UserError
from trainmark.common.machine import Gpu


@dataclass(frozen=True)
class Slot:
    cores: list[int]
    gpus: list[str]


def place(settings: Mapping[str, Any], cores: list[int], gpus: list[Gpu]) -> tuple[list[Slot], bool]:
    """A slot for each worker, and whether they have to share cores."""
    workers, threads = settings["workers"], settings["threads"]
    on_gpu = settings["device"] == "gpu"
    if on_gpu and len(gpus) < workers:
        raise UserError(f"it needs {workers} GPUs, and {len(gpus)} are left. Check nvidia-smi")
    slots = [
        Slot(
            cores=sorted({cores[(rank * threads + thread) % len(cores)] for thread in range(threads)}),
            gpus=[gpus[rank].uuid] if on_gpu else [],
        )
        for rank in range(workers)
    ]
    return slots, workers * threads > len(cores)


def joined(slots: list[Slot]) -> Slot:
    """For a program that starts its own workers."""
    return Slot(sorted({core for slot in slots for core in slot.cores}), [g for s in slots for g in s.gpus])
