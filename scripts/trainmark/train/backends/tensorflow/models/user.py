"""The user's own `file.py:function`."""

import keras

from trainmark.train.backends.shared import user_code
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.errors import InputError


def build(request: ModelRequest) -> keras.Model:
    model = user_code.call(request.name, **request.args)
    if not isinstance(model, keras.Model):
        raise InputError(
            f"{request.name} returned {type(model).__name__}. Return a keras.Model, or set framework: torch"
        )
    return model
