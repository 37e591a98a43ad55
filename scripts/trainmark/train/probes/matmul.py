"""The rate of large matrix products: in 16 bits on a GPU, and in float32 on a CPU."""

import torch

from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import Operation, report_worst_device, sample

_SIDE_ON_GPU, _SIDE_ON_MANY_CORES, _SIDE_ON_FEW_CORES = 8192, 4096, 1024
_FEW_CORES = 8
_FIRST_WITH_BFLOAT16 = (8, 0)


def measure(rank: Rank) -> None:
    operation, flops = product(rank)
    (seconds,) = sample(rank, operation)
    report_worst_device(rank, "matmul_rate", flops / seconds / 1e12)


def product(rank: Rank) -> tuple[Operation, int]:
    """Return one product, and its FLOPs. The numbers are random, since zeros would take far less power."""
    side = _SIDE_ON_FEW_CORES if rank.settings.threads <= _FEW_CORES else _SIDE_ON_MANY_CORES
    side = _SIDE_ON_GPU if rank.settings.on_gpu else side
    torch.manual_seed(0)
    left, right = (torch.randn(side, side, dtype=training_dtype(rank), device=rank.device) for _ in range(2))
    return lambda: torch.matmul(left, right), 2 * side**3


def training_dtype(rank: Rank) -> torch.dtype:
    if not rank.settings.on_gpu:
        return torch.float32
    has_bfloat16 = torch.cuda.get_device_capability(rank.device) >= _FIRST_WITH_BFLOAT16
    return torch.bfloat16 if has_bfloat16 else torch.float16
