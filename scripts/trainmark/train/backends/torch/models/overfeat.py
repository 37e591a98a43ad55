"""The fast OverFeat model (Sermanet et al., 2013), without dropout."""

from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = Stack.on_images(request).conv(96, 11, stride=4, padding=0).relu().pool()
    stack.conv(256, 5, padding=0).relu().pool()
    for filters in (512, 1024, 1024):
        stack.conv(filters, 3).relu()
    return stack.pool().flatten().dense(3072).relu().dense(4096).relu().dense(request.classes).module()
