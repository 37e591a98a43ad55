"""PyTorch's own optimizers, with the constants of Keras, so that both frameworks train alike."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import optim

from trainmark.schema.settings import TrainingSettings

_EPSILON, _ADAGRAD_START = 1e-7, 0.1
_OPTIMIZERS = {
    "sgd": optim.SGD,
    "momentum": partial(optim.SGD, momentum=0.9),
    "adagrad": partial(optim.Adagrad, initial_accumulator_value=_ADAGRAD_START, eps=_EPSILON),
    "adam": partial(optim.Adam, eps=_EPSILON),
    "rmsprop": partial(optim.RMSprop, alpha=0.9, eps=_EPSILON),
}


def is_fused(settings: TrainingSettings) -> bool:
    """Tell whether the update is fused. Of those kernels, only Adam's takes sharded weights."""
    fused = ("adam",) if settings.strategy == "fsdp" else ("sgd", "momentum", "adam")
    return settings.is_tuned("fused_optimizer") and settings.optimizer in fused


def make_optimizer(settings: TrainingSettings, weights: Iterable[torch.Tensor]) -> optim.Optimizer:
    options = {"eps": settings.optimizer_args["epsilon"]} if settings.optimizer_args else {}
    options |= {"fused": True} if is_fused(settings) else {}
    return _OPTIMIZERS[settings.optimizer](weights, lr=settings.learning_rate, **options)


def reset_state(optimizer: optim.Optimizer) -> None:
    """Reset an optimizer's state in place, so that no timed step has to allocate it."""
    for state in optimizer.state.values():
        for name, tensor in state.items():
            if tensor is not None:
                tensor.fill_(_ADAGRAD_START if name == "sum" else 0)
