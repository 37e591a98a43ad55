"""Times the steps of `Model.fit` in Keras 3, on any backend, and in Keras 2.

It wraps the methods of `CallbackList`, which `fit` calls in its own thread. A callback would not do: Keras 3
either runs it in another thread, or for its sake makes all callbacks wait for the device after each batch.
"""

from __future__ import annotations

import sys
import threading
from functools import wraps
from typing import Any, Callable  # noqa: UP035

from trainmark.train.hooks.keras_fit.fit import Fit

# For each method of `CallbackList`, the method of `Fit` that is called before it or after it.
_BEFORE = {
    "on_test_begin": Fit.end_epoch,
    "on_epoch_end": Fit.end_epoch,
    "on_train_batch_begin": Fit.end_wait_for_batch,
}
_AFTER = {
    "on_epoch_begin": Fit.begin_epoch,
    "on_train_batch_begin": Fit.watch_next_execution,
    "on_train_batch_end": Fit.end_execution,
}

# The outermost call of `fit` that is running, by the id of its thread. It has at most one entry.
_running: dict[int, Fit] = {}
_patched: set[type] = set()


def install() -> None:
    """Watch `fit` in each Keras that has been imported to its end."""
    for keras in map(sys.modules.get, ("keras", "tf_keras")):
        model: Any = getattr(keras, "Model", None)
        if keras and model and hasattr(keras, "callbacks") and model not in _patched:
            _patched.add(model)
            model.fit = _watched_fit(model.fit, keras)
            callbacks = keras.callbacks.CallbackList
            for name in {"on_train_begin", *_BEFORE, *_AFTER}:
                setattr(callbacks, name, _watched_event(getattr(callbacks, name), name))


def _watched_fit(fit: Callable[..., object], keras: Any) -> Callable[..., object]:
    @wraps(fit)
    def watched(self: Any, *args: object, **kwargs: object) -> object:
        if _running:  # a callback trains a model of its own, which is no step of this one
            return fit(self, *args, **kwargs)
        _running[threading.get_ident()] = Fit(self, keras)
        try:
            return fit(self, *args, **kwargs)
        finally:
            _running.clear()

    return watched


def _watched_event(method: Callable[..., object], name: str) -> Callable[..., object]:
    before, after = _BEFORE.get(name), _AFTER.get(name)

    @wraps(method)
    def watched(self: Any, *args: object, **kwargs: object) -> object:
        fit = _running.get(threading.get_ident())
        if not (fit and fit.is_steered_by(self, name)):
            return method(self, *args, **kwargs)
        if before:
            before(fit)
        result = method(self, *args, **kwargs)
        if after:
            after(fit)
        return result

    return watched
