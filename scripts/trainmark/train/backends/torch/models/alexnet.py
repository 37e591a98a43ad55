"""AlexNet as in Krizhevsky's "One weird trick" (2014), without dropout."""

from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = Stack.on_images(request).conv(64, 11, stride=4).relu().pool(3).conv(192, 5).relu().pool(3)
    for filters in (384, 256, 256):
        stack.conv(filters, 3).relu()
    return stack.pool(3).flatten().dense(4096).relu().dense(4096).relu().dense(request.classes).module()
