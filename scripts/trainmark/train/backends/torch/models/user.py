"""The user's own `file.py:function`."""

from torch import nn

from trainmark.train.backends.shared import user_code
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.errors import InputError


def build(request: ModelRequest) -> nn.Module:
    model = user_code.call(request.name, **request.args)
    if not isinstance(model, nn.Module):
        raise InputError(f"{request.name} returned {type(model).__name__}. Return a torch.nn.Module")
    return model
