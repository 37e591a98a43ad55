"""A strategy is a module with a class `Strategy`, which spreads the one training step over processes."""

import os
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from trainmark.schema.hosts import own_name
from trainmark.schema.settings import TrainingSettings
from trainmark.train.errors import InputError
from trainmark.train.trainer import header_lines


class BaseStrategy:
    """The base of all strategies, which has one process and no other."""

    # Whether each process holds only a part of each weight.
    is_sharded = False
    # The neighbouring ranks that together hold one copy of the weights.
    shards = 1
    # What carries the gradients between processes.
    transport = "none"

    def __init__(self, settings: TrainingSettings) -> None:
        self.settings, self.rank, self.size = settings, 0, 1
        self.device = self.claim_device(0)
        # The switches that changed something, and what.
        self.tuning: dict[str, str] = {}

    @property
    def replicas(self) -> range:
        return range(self.rank, self.rank + 1)

    @property
    def data_rank(self) -> int:
        """Number the share of the data that this process gets. Those that split the same layers get one."""
        return self.rank // self.settings.tensor_parallel

    @property
    def data_size(self) -> int:
        return self.size // self.settings.tensor_parallel

    @property
    def counts_its_batches(self) -> bool:
        """Of the processes that share a batch, only the first counts it."""
        return self.rank % self.settings.tensor_parallel == 0

    def claim_device(self, index: int) -> torch.device:
        if not self.settings.on_gpu:
            return torch.device("cpu")
        if (count := torch.cuda.device_count()) <= index:
            raise InputError(
                f"PyTorch sees {count} GPUs, and needs {index + 1}. Install a PyTorch whose CUDA "
                "the NVIDIA driver supports"
            )
        torch.cuda.set_device(index)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = self.settings.tf32
        # Before any model runs, since cuDNN keeps the algorithm that it first chose for a shape.
        torch.backends.cudnn.benchmark = self.settings.is_tuned("cudnn_benchmark")
        return torch.device("cuda", index)

    def header_lines(self) -> list[str]:
        """Return the log's lines on the software, and on where this process computes."""
        kind, name = "cpu", "cpu"
        if self.device.type == "cuda":
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            kind, name = "gpu", visible[self.device.index] or str(self.device)
        versions = {"torch": torch.__version__, "transport": self.transport}
        if self.settings.hf_config:
            versions["transformers"] = import_module("transformers").__version__
        return header_lines(versions, {self.rank: (kind, f"{own_name()}, {name}")})

    def distribute(self, module: nn.Module, has_unused_weights: bool) -> nn.Module:
        """Return what to call in the module's place. All processes start from the first one's weights."""
        return module

    def no_sync(self) -> AbstractContextManager[object]:
        """Return a context in which forward and backward passes do not communicate."""
        return nullcontext()

    def accumulating(self) -> AbstractContextManager[object]:
        """Return a context in which gradients add up, and are exchanged only by the next pass outside it."""
        return self.no_sync()

    def reshard(self) -> None:
        """Free the gathered weights, after forward passes that had no backward pass."""

    def new_host_group(self) -> Any:
        """Return a new process group that works on the CPUs, or None if there are no others to join."""
        return None

    def close(self) -> None:
        """Leave the other processes, once all have finished without an error."""

    def full_tensor(self, weight: torch.Tensor) -> torch.Tensor:
        """Return the whole of a weight that may be sharded. All processes must call this together."""
        return weight

    def local_shard(self, weight: torch.Tensor) -> torch.Tensor:
        return weight

    def broadcast(self, tensors: list[torch.Tensor]) -> None:
        """Give every process the values of the first."""

    def all_reduce(self, tensor: torch.Tensor) -> None:
        """Replace a tensor by its sum over all processes, sent the way that gradients are."""

    def gather(self, *values: float) -> NDArray[np.float64]:
        """Return a row of values from each process, once all have called this."""
        return np.array([values], dtype=np.float64)
