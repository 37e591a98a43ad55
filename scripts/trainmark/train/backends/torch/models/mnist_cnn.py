"""Two convolutions and two dense layers: mostly computation."""

from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = Stack.on_images(request).conv(32, 3, padding=0).relu().conv(64, 3, padding=0).relu()
    stack.pool().add(nn.Dropout(0.25)).flatten().dense(128).relu().add(nn.Dropout(0.5))
    return stack.dense(request.classes).module()
