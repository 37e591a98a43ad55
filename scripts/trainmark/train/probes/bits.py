"""Seeded work, whose bits must be the same each time, on each device, and on all nodes of a kind."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.nn import functional

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.train.probes.matmul import training_dtype
from trainmark.train.probes.rank import Rank, say

_SIDE_ON_GPU, _SIDE_ON_CPU = 4096, 256
# Sums of this many of -1, 0 and 1 are exact, even in bfloat16.
_EXACT_SIDE = 256
_FEWEST_REPEATS = 3
_SHARE_OF_SECONDS = 0.25
# 48 bits, which a float holds exactly.
_DIGEST_BYTES = 6
# Each way to ask for a product. They are looked up at each call, as a training script would.
_PRODUCTS: tuple[Callable[[torch.Tensor, torch.Tensor], torch.Tensor], ...] = (
    lambda left, right: torch.matmul(left, right),
    lambda left, right: torch.mm(left, right),
    lambda left, right: left @ right,
    lambda left, right: torch.bmm(left[None], right[None])[0],
    lambda left, right: functional.linear(left, right.T),
)


def measure(rank: Rank) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the number of threads decides the order of a sum
    inputs = _inputs(rank)
    first = [_as_bytes(result) for result in _work(inputs)]
    faults = [] if _whole_products_are_right(rank) else [ProbeFault.WRONG_PRODUCT]
    faults += [] if _is_repeatable(rank, inputs, first) else [ProbeFault.BITS_VARY]
    torch.set_num_threads(threads)
    hashed = hashlib.sha256()
    for result in first:
        hashed.update(result.cpu().numpy().data)
    own = int.from_bytes(hashed.digest()[:_DIGEST_BYTES], "big")
    usual, count = Counter(map(int, rank.gather(own))).most_common(1)[0]
    # Without a majority, each device is a suspect.
    faults += [ProbeFault.BITS_DIFFER_WITHIN_NODE] if own != usual or 2 * count <= rank.size else []
    for fault in faults:
        rank.report_fault(probes.BITS, fault(device=rank.device_name()))
    if rank.number == 0:
        say(probes.DIGEST(digest=f"{usual:0{2 * _DIGEST_BYTES}x}"))
    rank.report("wrong_results", rank.gather(len(faults)).sum())


def _inputs(rank: Rank) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Return two matrices in each precision. The seed is fixed, so that all repeats and nodes agree."""
    side = _SIDE_ON_GPU if rank.settings.on_gpu else _SIDE_ON_CPU
    generator = torch.Generator(rank.device).manual_seed(0)
    left, right = (torch.randn(side, side, generator=generator, device=rank.device) for _ in range(2))
    dtypes = dict.fromkeys([torch.float32, training_dtype(rank)])
    return [(left.to(dtype), (right * side**-0.5).to(dtype)) for dtype in dtypes]


def _work(inputs: list[tuple[torch.Tensor, torch.Tensor]]) -> Iterator[torch.Tensor]:
    """Yield the results of the arithmetic of a transformer, as far as its kernels are deterministic."""
    for left, right in inputs:
        yield from (product(left, right) for product in _PRODUCTS)
        weights = right.clone().requires_grad_()
        hidden = functional.gelu(functional.layer_norm(left @ weights, left.shape[1:]))
        loss = (functional.log_softmax(hidden, dim=1) * torch.tanh(left)).mean(dim=1)
        yield from (hidden, loss, torch.exp(left), *torch.autograd.grad(loss.sum(), weights))


def _as_bytes(result: torch.Tensor) -> torch.Tensor:
    return result.detach().contiguous().view(torch.uint8)


def _is_repeatable(
    rank: Rank, inputs: list[tuple[torch.Tensor, torch.Tensor]], first: list[torch.Tensor]
) -> bool:
    until, repeats = time.monotonic() + _SHARE_OF_SECONDS * rank.settings.seconds, 0
    while repeats < _FEWEST_REPEATS or time.monotonic() < until:
        if not all(map(torch.equal, first, map(_as_bytes, _work(inputs)))):
            return False
        repeats += 1
    return True


def _whole_products_are_right(rank: Rank) -> bool:
    """Check products whose result is known, so that a wrong node is found even without peers."""
    left, right = np.random.default_rng(0).integers(-1, 2, (2, _EXACT_SIDE, _EXACT_SIDE))
    expected = torch.from_numpy(left @ right).double()
    return all(
        torch.equal(product(*factors).cpu().double(), expected)
        for dtype in {torch.float32, training_dtype(rank)}
        for factors in [[torch.from_numpy(each).to(rank.device, dtype) for each in (left, right)]]
        for product in _PRODUCTS
    )
