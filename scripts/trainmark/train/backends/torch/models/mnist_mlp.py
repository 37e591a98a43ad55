"""Three dense layers: little computation for their weights, so overhead and communication show."""

import math

from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    shape = tuple(filter(None, request.shape or ()))
    stack = (
        Stack.on_images(request).flatten()
        if len(shape) == 3
        else Stack((), math.prod(shape)).add(nn.Flatten())
    )
    return stack.dense(512).relu().dense(512).relu().dense(request.classes).module()
