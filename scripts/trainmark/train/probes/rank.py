"""One process of a probe: its device, how it meets the others, and how it reports."""

import os
import sys
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from trainmark.schema import probes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.settings import ProbeSettings
from trainmark.train.backends.torch.rendezvous import rendezvous_store
from trainmark.train.errors import InputError

# Two nodes can lie minutes apart while they import PyTorch from a shared folder.
_MEETING_TIMEOUT = timedelta(minutes=10)
_TIMEOUT = timedelta(minutes=3)


@dataclass(frozen=True)
class Seat:
    """Where a rank stands."""

    settings: ProbeSettings
    layout: probes.Layout
    run_dir: Path
    # Its number on its node, and how many ranks each node has.
    local: int
    per_node: int
    cores: list[int]


class Rank:
    def __init__(self, seat: Seat) -> None:
        self.seat, self.settings = seat, seat.settings
        self.number = seat.layout.node * seat.per_node + seat.local
        self.size = len(seat.layout.hosts) * seat.per_node
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, seat.cores)
        self.device = _claim_gpu(seat.local) if self.settings.on_gpu else torch.device("cpu")
        if self.size > 1:  # the ranks' few numbers stay off the GPUs
            store = rendezvous_store(self.number, self.size, _MEETING_TIMEOUT)
            dist.init_process_group(
                "gloo", store=store, rank=self.number, world_size=self.size, timeout=_TIMEOUT
            )

    def close(self) -> None:
        if self.size > 1:
            self.gather(0)  # the first rank has the store, which the others may still need
            dist.destroy_process_group()

    def new_group(self, members: list[int]) -> dist.ProcessGroup:
        """Join some ranks as training would. All ranks must make every group, in the same order."""
        return dist.new_group(members, timeout=_TIMEOUT, backend="nccl" if self.settings.on_gpu else "gloo")

    def gather(self, value: float) -> NDArray[np.float64]:
        """Return the value of each rank, once all have given one."""
        if self.size == 1:
            return np.array([value], np.float64)
        rows = torch.empty(self.size, 1, dtype=torch.float64)
        dist.all_gather(list(rows), torch.tensor([value], dtype=torch.float64))
        return np.asarray(rows)[:, 0]

    def synchronize(self) -> None:
        if self.settings.on_gpu:
            torch.cuda.synchronize(self.device)

    def buffer_bytes(self, most: int) -> int:
        """Return a size of which several buffers fit into the device, as a power of two."""
        if not self.settings.on_gpu:
            return most
        total: int = torch.cuda.get_device_properties(self.device).total_memory
        return min(most, 1 << (total // 8).bit_length() - 1)

    def device_name(self, local: int | None = None) -> str:
        """Name its own device, or that of another rank of its node."""
        index = self.seat.local if local is None else local
        if self.settings.on_gpu:
            return probes.gpu_name(index, self.seat.layout.gpus[index])
        return "the processor" if self.seat.per_node == 1 else f"the processor of worker {index}"

    def report(self, metric: str, value: float, where: str | None = None) -> None:
        """Print a figure of all ranks together, which only the first does."""
        if self.number == 0:
            say(probes.FIGURES[metric].line(value=value, where=where))

    def report_fault(self, probe: str, fault: Diagnostic) -> None:
        say(probes.fault_line(probe, fault))


def say(line: str) -> None:
    """Print a line in one piece, since the ranks of a node share their output."""
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def _claim_gpu(index: int) -> torch.device:
    if (count := torch.cuda.device_count()) <= index:
        raise InputError(
            f"PyTorch sees {count} GPUs, and needs {index + 1}. Check nvidia-smi, and that the NVIDIA driver "
            "supports the CUDA of this PyTorch"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
