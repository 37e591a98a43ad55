"""The bus bandwidth of an all-reduce among the ranks of one node, and whether its sums are right."""

import torch
import torch.distributed as dist

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import report_worst, sample

_BYTES_ON_GPU, _BYTES_ON_CPU = 2**30, 2**24
# A prime, so that a piece which lands in the wrong place does not look right there.
_PERIOD = 251


def measure(rank: Rank) -> None:
    group = rank.new_group(list(range(rank.size)))
    size = rank.buffer_bytes(_BYTES_ON_GPU if rank.settings.on_gpu else _BYTES_ON_CPU)
    buffer = torch.zeros(size // 4, device=rank.device)
    (seconds,) = sample(rank, lambda: dist.all_reduce(buffer, group=group))
    # Sums of small whole numbers are exact, in any order.
    pattern = torch.arange(len(buffer), dtype=torch.int32, device=rank.device).remainder_(_PERIOD).float()
    dist.all_reduce(buffer.copy_(pattern).mul_(rank.number + 1), group=group)
    if not torch.equal(buffer, pattern.mul_(rank.size * (rank.size + 1) // 2)):
        rank.report_fault(probes.ALLREDUCE, ProbeFault.WRONG_SUM(device=rank.device_name()))
    bus_bytes = buffer.nbytes * 2 * (rank.size - 1) / rank.size
    report_worst(rank, "allreduce_bus_bandwidth", [bus_bytes / seconds.max(axis=1) / 1e9], [""])
