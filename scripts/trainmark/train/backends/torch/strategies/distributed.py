"""What DDP and FSDP share: a process for each worker, joined by Gloo on CPUs and by NCCL on GPUs."""

import atexit
import os
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.torch.rendezvous import rendezvous_store
from trainmark.train.backends.torch.strategies import BaseStrategy

# Ranks can lie minutes apart while they compile.
_TIMEOUT = timedelta(minutes=30)


class Distributed(BaseStrategy):
    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__(settings)
        self.transport = "nccl" if settings.on_gpu else "gloo"
        rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        store = rendezvous_store(rank, size, _TIMEOUT)
        dist.init_process_group(self.transport, store=store, rank=rank, world_size=size, timeout=_TIMEOUT)
        # After an error, NCCL would wait for collectives that the others never join. Gloo does not wait,
        # and may abort the exit if it is left open.
        if not settings.on_gpu:
            atexit.register(self.close)
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        # The clock's few numbers stay off the GPUs, whose queues they would have to wait for.
        self._on_hosts = self.new_host_group()

    def claim_device(self, index: int) -> torch.device:
        return super().claim_device(int(os.environ["LOCAL_RANK"]))

    def new_host_group(self) -> dist.ProcessGroup:
        return dist.new_group(backend="gloo", timeout=_TIMEOUT)

    def close(self) -> None:
        if dist.is_initialized():
            dist.destroy_process_group()

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def broadcast(self, tensors: list[torch.Tensor]) -> None:
        for tensor in tensors:
            dense = tensor.contiguous()
            dist.broadcast(dense, src=0)
            tensor.copy_(dense)

    def all_reduce(self, tensor: torch.Tensor) -> None:
        dist.all_reduce(tensor)

    def gather(self, *values: float) -> NDArray[np.float64]:
        rows = torch.empty(self.size, len(values), dtype=torch.float64)
        dist.all_gather(list(rows), torch.tensor(values, dtype=torch.float64), self._on_hosts)
        return np.asarray(rows)
