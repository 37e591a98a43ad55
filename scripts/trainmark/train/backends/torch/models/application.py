"""ResNet50 as keras.applications has it: version 1, which strides in the first convolution of a block."""

from torch import nn

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack

_STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]


def build(request: ModelRequest) -> nn.Module:
    stack = _normalised_conv(Stack.on_images(request), 64, 7, stride=2, padding=3).relu().pool(3, padding=1)
    for stage, (filters, blocks) in enumerate(_STAGES):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            shortcut = stack.branch() if block else _normalised_conv(stack.branch(), 4 * filters, 1, stride)
            main = _normalised_conv(stack.branch(), filters, 1, stride).relu()
            main = _normalised_conv(main, filters, 3, padding=1).relu()
            stack.add_up(_normalised_conv(main, 4 * filters, 1), shortcut).relu()
    return stack.average().dense(request.classes).module()


def _normalised_conv(stack: Stack, filters: int, size: int, stride: int = 1, padding: int = 0) -> Stack:
    return stack.conv(filters, size, stride, padding).norm(momentum=0.99, epsilon=1.001e-5)
