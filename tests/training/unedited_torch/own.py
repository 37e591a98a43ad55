"""What the cases share: their own count of samples and tokens, and a time that only they move."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

CASES = []
_count = [0, 0]
_time = [0]


def case(function):
    CASES.append(function)
    return function


def count(samples, tokens=0):
    _count[:] = _count[0] + samples, _count[1] + tokens


def take_count():
    taken, _count[:] = list(_count), (0, 0)
    return taken


def now():
    return _time[0]


def spend(seconds):
    _time[0] += seconds


def mlp(outputs=3):
    return nn.Sequential(nn.Linear(5, 7), nn.ReLU(), nn.Linear(7, outputs))


def sgd(*models):
    return torch.optim.SGD([each for model in models for each in model.parameters()], lr=0.01)


def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def table(rows=20, batch_size=8, **options):
    return DataLoader(TensorDataset(torch.randn(rows, 5), torch.randint(3, (rows,))), batch_size, **options)


def epochs(loader, number=3):
    for _ in range(number):
        yield from loader


def made_by_hand(*shape, steps=6):
    for _ in range(steps):
        yield torch.randn(*shape)


def token_ids(*shape, steps=6):
    for _ in range(steps):
        yield torch.randint(11, shape)


class Slow(nn.Module):
    """A model whose forward pass takes 10 s."""

    def __init__(self):
        super().__init__()
        self.layers = mlp()

    def forward(self, x):
        spend(10)
        return self.layers(x)


class SlowRows(TensorDataset):
    """A data set in which each batch takes 1 s."""

    def __init__(self, rows):
        super().__init__(torch.randn(rows, 5), torch.randint(3, (rows,)))

    def __getitems__(self, indices):
        spend(1)
        return [self[index] for index in indices]
