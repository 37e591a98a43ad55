"""The 20-layer CIFAR ResNet (He et al., 2015), with projections where the shape changes."""

from torch import nn

from trainmark.train.backends.shared.architectures import RESNET20_STAGES
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = _normalised_conv(Stack.on_images(request), 16, 3, stride=1).relu()
    for filters, blocks in RESNET20_STAGES:
        for _ in range(blocks):
            stride = 1 if stack.channels == filters else 2
            shortcut = stack.branch() if stride == 1 else _normalised_conv(stack.branch(), filters, 1, stride)
            main = _normalised_conv(stack.branch(), filters, 3, stride).relu()
            stack.add_up(_normalised_conv(main, filters, 3, stride=1), shortcut).relu()
    return stack.average().dense(request.classes).module()


def _normalised_conv(stack: Stack, filters: int, size: int, stride: int) -> Stack:
    return stack.conv(filters, size, stride, he=True).norm(momentum=0.9, epsilon=1e-3)
