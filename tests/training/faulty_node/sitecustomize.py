"""Gives a node the faults that the variable FAULTS names. This folder goes on a cell's PYTHONPATH."""

import itertools
import os
import time

import torch
import torch.distributed as dist

FAULTS = os.environ.get("FAULTS", "").split()


def after(owner, name, change):
    real = getattr(owner, name)

    def changed(*arguments, **keys):
        result = real(*arguments, **keys)
        change(result, *arguments, **keys)
        return result

    setattr(owner, name, changed)


def flip_a_bit(tensor):
    tensor.detach().view(torch.int32).view(-1)[5] ^= 1


if "clock" in FAULTS:  # whatever is timed takes a quarter of a second, and each late call adds another
    ticks = itertools.count()
    time.perf_counter = lambda: next(ticks) / 4
if "late_product" in FAULTS:
    after(torch, "matmul", lambda *_: dist.get_rank() == 1 and next(ticks))
if "late_rail" in FAULTS:  # the second rail, towards the first node
    after(dist, "broadcast", lambda *_, src, group: (src, dist.get_rank()) == (3, 1) and next(ticks))
if "product" in FAULTS:
    after(torch, "mm", lambda result, *_: flip_a_bit(result))
if "flaky_worker" in FAULTS:
    calls = itertools.count()
    after(torch, "exp", lambda result, _: dist.get_rank() == 2 and next(calls) == 0 and flip_a_bit(result))
if "sum" in FAULTS:
    after(dist, "all_reduce", lambda _, tensor, group: dist.get_rank() == 1 and flip_a_bit(tensor))
if "message" in FAULTS:
    after(
        dist,
        "broadcast",
        lambda _, tensor, src, group: src == 0 and dist.get_rank() == 2 and flip_a_bit(tensor),
    )
if "read" in FAULTS:
    after(os, "preadv", lambda _, file, buffers, offset: buffers[0].__setitem__(7, buffers[0][7] ^ 1))
