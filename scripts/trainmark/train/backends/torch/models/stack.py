"""A sequence of PyTorch's layers that is written down as in Keras, and pads and starts as Keras does."""

from __future__ import annotations

import math

import torch
from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.errors import InputError


class Stack:
    """Each method adds a layer, which takes its size from the one before, and returns the stack."""

    def __init__(self, sides: tuple[int, ...], channels: int) -> None:
        self.sides, self.channels, self._layers = sides, channels, list[nn.Module]()

    @classmethod
    def on_images(cls, request: ModelRequest) -> Stack:
        if len(shape := tuple(filter(None, request.shape or ()))) != 3:
            raise InputError(f"{request.name} needs images, as batches of channels, rows and columns")
        return cls(shape[:2], shape[2])

    def module(self) -> nn.Module:
        return nn.Sequential(*self._layers)

    def add(self, layer: nn.Module) -> Stack:
        self._layers.append(layer)
        return self

    def relu(self) -> Stack:
        return self.add(nn.ReLU(inplace=True))

    def conv(
        self, filters: int, size: int, stride: int = 1, padding: int | str = "same", he: bool = False
    ) -> Stack:
        """Add a convolution. With `he`, it is initialised as He et al. advise, and has no bias."""
        before, after = self._slide(size, stride, padding)
        if before != after:  # Keras gives an odd pixel to the end, and a convolution pads both ends alike
            self.add(nn.ZeroPad2d((before[1], after[1], before[0], after[0])))
        own_padding = before if before == after else 0
        layer = nn.Conv2d(self.channels, filters, size, stride, own_padding, bias=not he, device="meta")
        self.channels = filters
        return self.add(_initialised(layer, he))

    def norm(self, momentum: float, epsilon: float) -> Stack:
        """Add batch norm. As in Keras, `momentum` is the share that the moving statistics keep."""
        return self.add(nn.BatchNorm2d(self.channels, epsilon, 1 - momentum))

    def pool(self, size: int = 2, stride: int = 2, padding: int | str = 0) -> Stack:
        before, _ = self._slide(size, stride, padding)
        return self.add(nn.MaxPool2d(size, stride, before, ceil_mode=padding == "same"))

    def average(self) -> Stack:
        self.sides = ()
        return self.add(nn.AdaptiveAvgPool2d(1)).add(nn.Flatten())

    def flatten(self) -> Stack:
        self.sides, self.channels = (), math.prod(self.sides) * self.channels
        return self.add(FlattenChannelsLast())

    def dense(self, units: int) -> Stack:
        layer, self.channels = nn.Linear(self.channels, units, device="meta"), units
        return self.add(_initialised(layer, he=False))

    def branch(self) -> Stack:
        return Stack(self.sides, self.channels)

    def add_up(self, main: Stack, shortcut: Stack) -> Stack:
        self.sides, self.channels = main.sides, main.channels
        return self.add(Residual(main.module(), shortcut.module()))

    def concatenate(self, *branches: Stack) -> Stack:
        self.sides, self.channels = branches[0].sides, sum(branch.channels for branch in branches)
        return self.add(Concatenation([branch.module() for branch in branches]))

    def _slide(self, size: int, stride: int, padding: int | str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Shrink the sides to those that a sliding window leaves. Return the padding at both ends."""
        totals = [
            2 * padding if isinstance(padding, int) else max(0, size - (side % stride or stride))
            for side in self.sides
        ]
        self.sides = tuple(
            (s + total - size) // stride + 1 for s, total in zip(self.sides, totals, strict=True)
        )
        if min(self.sides) < 1:
            raise InputError("the images are too small for this model. Give larger ones")
        return tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)


class FlattenChannelsLast(nn.Module):
    """Flattens in the order of Keras, which needs no copy of an image whose channels lie last."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Residual(nn.Module):
    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.shortcut, self.main = shortcut, main

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.main(x).add_(self.shortcut(x))


class Concatenation(nn.Module):
    def __init__(self, branches: list[nn.Module]) -> None:
        super().__init__()
        self.branches = nn.Sequential(*branches)  # FSDP would take the items of a ModuleList for blocks

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=1)


def _initialised(layer: nn.Module, he: bool) -> nn.Module:
    """Allocate and initialise a layer from the meta device, which spares PyTorch's own initialisation."""
    layer.to_empty(device="cpu")
    (nn.init.kaiming_normal_ if he else nn.init.xavier_uniform_)(layer.weight)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
