"""The bus bandwidth between two nodes, at large messages.

Each rank and the one with its number on the other node make a rail. All rails send at once, and a sample
lasts until the slowest has finished, as a step of training would. The two directions are timed apart.
"""

from functools import partial

import numpy as np
import torch
import torch.distributed as dist

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import Samples, report_worst, sample, time_calls

_MIB = 2**20
_LARGE_BYTES, _MOST_ON_CPU, _MOST_ON_GPU = 16 * _MIB, 64 * _MIB, 256 * _MIB
_GROWTH = 4
# A message grows while it takes less. Only a link below 100 Mbit/s stays short of a large message.
_SECONDS_WHILE_SMALL, _SECONDS_ONCE_LARGE = 0.4, 0.05


class _Rail:
    def __init__(self, rank: Rank) -> None:
        self._rank, rails = rank, rank.seat.per_node
        self._group = [rank.new_group([rail, rail + rails]) for rail in range(rails)][rank.seat.local]
        self.resize(_MIB)

    def resize(self, size: int) -> None:
        self.message = torch.arange(size // 4, dtype=torch.int32, device=self._rank.device)
        self.received = torch.zeros_like(self.message)

    def send_from(self, node: int) -> None:
        seat = self._rank.seat
        buffer = self.message if node == seat.layout.node else self.received
        dist.broadcast(buffer, src=node * seat.per_node + seat.local, group=self._group)


def measure(rank: Rank) -> None:
    rail = _Rail(rank)
    directions = [partial(rail.send_from, node) for node in (0, 1)]
    for send in directions:  # NCCL connects at the first message
        time_calls(rank, send)
    most = rank.buffer_bytes(_MOST_ON_GPU if rank.settings.on_gpu else _MOST_ON_CPU)
    while (size := rail.message.nbytes) < most:
        limit = _SECONDS_WHILE_SMALL if size < _LARGE_BYTES else _SECONDS_ONCE_LARGE
        # A second try, so that a moment's disturbance does not leave this link with smaller messages.
        tries = 2 if size < _LARGE_BYTES else 1
        if not any(all(time_calls(rank, send).max() < limit for send in directions) for _ in range(tries)):
            break
        rail.resize(_GROWTH * size)
    times = sample(rank, *directions, is_warm=True)
    if not torch.equal(rail.received, rail.message):
        host = rank.seat.layout.hosts[rank.seat.layout.node]
        receiver = f"{rank.device_name()} of {host}" if rank.settings.on_gpu else host
        rank.report_fault(probes.LINK, ProbeFault.WRONG_MESSAGE(device=receiver))
    total = rank.seat.per_node * rail.message.nbytes
    rates = [total / seconds.max(axis=1) / 1e9 for seconds in times]
    report_worst(rank, "link_bus_bandwidth", rates, [_way(rank, node, times[node]) for node in (0, 1)])


def _way(rank: Rank, sender: int, seconds: Samples) -> str:
    """Name a direction, with its slowest rail if there are several."""
    hosts, rails = rank.seat.layout.hosts, rank.seat.per_node
    slowest = np.median(seconds, axis=0).argmax() % rails
    rail = f", slowest at {'GPU' if rank.settings.on_gpu else 'worker'} {slowest}" if rails > 1 else ""
    return f"from {hosts[sender]} to {hosts[1 - sender]}{rail}"
