"""Checks that the gradients of a sharded model are the mean of its workers' own.

Its workers cannot end with different weights, which is what gives away other strategies that do not reduce.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from trainmark.train.backends.torch.learner import Learner

_SAMPLED = 32


def distance_from_mean(learner: Learner) -> float:
    """Return how far the reduced gradients of one more pass lie from the mean of the workers' own.

    The result is a share of the typical size of a worker's gradient.
    """
    own: dict[str, list[float]] = {}
    with ExitStack() as hooks:

        def keep(name: str, gradient: torch.Tensor) -> None:
            own[name] = _sample(gradient)

        def watch(prefix: str, layer: nn.Module, _: Any) -> None:
            """Hook a layer's weights before its forward pass, when it has them whole."""
            for name, weight in layer.named_parameters(prefix, recurse=False):
                if weight.requires_grad:
                    hooks.enter_context(weight.register_hook(partial(keep, name)))

        for prefix, layer in learner.model.named_modules():
            hooks.enter_context(layer.register_forward_pre_hook(partial(watch, prefix)))
        learner.optimizer.zero_grad()
        learner.objective(*learner.first_batch).to_minimise.backward()
    names = sorted(own)
    gradients = (learner.model.get_parameter(name).grad for name in names)
    reduced = [value for each in gradients for value in _sample(learner.strategy.full_tensor(each))]
    rows = learner.strategy.gather(*(value for name in names for value in own[name]))
    return float(np.linalg.norm(reduced - rows.mean(axis=0)) / (np.linalg.norm(rows, axis=1).mean() or 1))


def _sample(tensor: torch.Tensor) -> list[float]:
    return list(tensor.flatten()[:: 1 + tensor.numel() // _SAMPLED].tolist())
