"""VGG configuration A (Simonyan and Zisserman, 2014), without dropout."""

from torch import nn

from trainmark.train.backends.shared.architectures import VGG_A_STAGES
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = Stack.on_images(request)
    for filters, depth in VGG_A_STAGES:
        for _ in range(depth):
            stack.conv(filters, 3).relu()
        stack.pool()
    return stack.flatten().dense(4096).relu().dense(4096).relu().dense(request.classes).module()
