"""The bandwidth of a copy that is too large for the caches. Each byte counts twice: read, and written."""

from pathlib import Path

import torch

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import report_worst_device, sample

_MOST_BYTES, _LEAST_BYTES = 2**30, 2**27
_CACHES = Path("/sys/devices/system/cpu")


def measure(rank: Rank) -> None:
    size = rank.buffer_bytes(_MOST_BYTES) if rank.settings.on_gpu else _beyond_caches(rank)
    source = torch.arange(size // 4, dtype=torch.int32, device=rank.device)
    target = torch.zeros_like(source)
    (seconds,) = sample(rank, lambda: target.copy_(source))
    if not torch.equal(source, target):
        rank.report_fault(probes.MEMORY, ProbeFault.WRONG_COPY(device=rank.device_name()))
    report_worst_device(rank, "memory_bandwidth", 2 * source.nbytes / seconds / 1e9)


def _beyond_caches(rank: Rank) -> int:
    """Return a size with which the buffers of all workers are at least four times their last-level caches."""
    caches = {
        (folder / "shared_cpu_list").read_text(): 1024 * int((folder / "size").read_text().strip("K\n"))
        for cores in rank.seat.layout.cores
        for core in cores
        if ((folder := _CACHES / f"cpu{core}/cache/index3") / "size").exists()
    }
    return min(max(2 * sum(caches.values()) // rank.size, _LEAST_BYTES), _MOST_BYTES)
