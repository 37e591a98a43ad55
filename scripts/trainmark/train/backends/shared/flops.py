"""The rule by which every framework counts the arithmetic of training on one sample."""


class Uncountable(Exception):
    """The FLOPs cannot be counted. The text says what about the model or its data prevents it."""


FROZEN_WEIGHTS = "some of its weights are frozen, which shortens the backward pass"
SEVERAL_SHAPES = "its batches differ in shape"


def training_flops(forward_multiply_adds: int, examples: int) -> int:
    """Return the FLOPs of training on one sample, counting matrix products and convolutions.

    The backward pass has two of these for each one of the forward pass.
    """
    if not forward_multiply_adds:
        raise Uncountable("no matrix product or convolution was seen")
    return round(3 * 2 * forward_multiply_adds / examples)
