"""GoogLeNet (Szegedy et al., 2014), without auxiliary heads, normalisation or dropout."""

from torch import nn

from trainmark.train.backends.shared.architectures import GOOGLENET_STAGES
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch.models.stack import Stack


def build(request: ModelRequest) -> nn.Module:
    stack = Stack.on_images(request).conv(64, 7, stride=2).relu().pool(3, padding="same")
    stack.conv(64, 1).relu().conv(192, 3).relu()
    for blocks in GOOGLENET_STAGES:
        stack.pool(3, padding="same")
        for one, before_three, three, before_five, five, projection in blocks:
            stack.concatenate(
                stack.branch().conv(one, 1).relu(),
                stack.branch().conv(before_three, 1).relu().conv(three, 3).relu(),
                stack.branch().conv(before_five, 1).relu().conv(five, 5).relu(),
                stack.branch().pool(3, stride=1, padding="same").conv(projection, 1).relu(),
            )
    return stack.average().dense(request.classes).module()
