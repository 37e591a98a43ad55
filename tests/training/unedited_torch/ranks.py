"""Loops on two ranks, each of which counts the samples that it alone has."""

import os

import torch
from own import case, count, made_by_hand, mlp, sgd, update
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

distributed.init_process_group(
    "gloo", f"file://{os.environ['MEETING_FILE']}", world_size=2, rank=int(os.environ["RANK"])
)


def train(model, batches, optimizer=None):
    optimizer = optimizer or sgd(model)
    for x in batches:
        count(len(x))
        update(optimizer, model(x).mean())


def loader(**sampling):
    rows = list(torch.randn(44, 5))
    return DataLoader(rows, 4, sampler=DistributedSampler(rows, **sampling))


@case
def ddp_with_zero():
    model = DistributedDataParallel(mlp())
    train(model, made_by_hand(8, 5), ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.01))


@case
def fsdp():
    train(fully_shard(mlp(), mesh=init_device_mesh("cpu", (2,))), made_by_hand(8, 5))


@case
def distributed_sampler():
    train(mlp(), loader())


@case
def tensor_parallel():
    model = parallelize_module(mlp(4), init_device_mesh("cpu", (2,)), {"2": ColwiseParallel()})
    train(model, made_by_hand(8, 5))


@case
def sampler_that_gives_both_the_same():
    train(DistributedDataParallel(mlp()), loader(num_replicas=1, rank=0))
