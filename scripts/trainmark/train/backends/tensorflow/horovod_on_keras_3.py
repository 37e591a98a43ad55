"""What Horovod lacks for Keras 3. Our build holds this as `horovod.keras_3`; horovod/edits.py adds the calls.

Users' scripts import it, so it imports nothing of ours. Under Keras 2 it changes nothing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import tensorflow as tf

_HAS_KERAS_3 = not keras.__version__.startswith("2.")
_ON_KERAS_2 = "or run the script on Keras 2, with tf-keras and TF_USE_LEGACY_KERAS=1"


def is_keras_3(value: object) -> bool:
    return _HAS_KERAS_3 and isinstance(value, (keras.Variable, keras.Layer, keras.optimizers.Optimizer))


def plain(variable: Any) -> Any:
    """Return the TensorFlow variable that Keras 3 wraps, which Horovod needs."""
    return variable.value if is_keras_3(variable) else variable


def innermost(optimizer: Any) -> Any:
    """Return an optimizer without its loss scaler, which may lie inside our wrapper or outside it."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def to_broadcast(variables: Iterable[Any], inplace: bool) -> tuple[list[Any], bool]:
    """Return the variables to broadcast, and whether that can be done in place, which needs unique names.

    Dropout's seeds are left out, and so stay each rank's own as on Keras 2.
    """
    given = list(variables)
    shared = [plain(v) for v in given if not (is_keras_3(v) and v.name == "seed_generator_state")]
    return shared, inplace and not any(map(is_keras_3, given))


def broadcast_name(variable: Any) -> str | None:
    """Return the name by which ranks match a variable. Momenta may or may not have the loss scaler's."""
    if tf.executing_eagerly():  # where names follow from the order
        return None
    name = re.sub(r"^loss_scale_optimizer/(?=.*/)", "", variable.name)
    return "HorovodBroadcast_" + re.sub(r"[^A-Za-z0-9_]", "_", name)


def variables_of(optimizer: Any, model: Any) -> list[Any]:
    if not is_keras_3(optimizer):
        return list(optimizer.variables())
    if not optimizer.built:  # or a rank that has not trained yet would have fewer variables than the others
        optimizer.build(model.trainable_variables)
    return list(optimizer.variables)


def checked_groups(groups: Any) -> Any:
    if isinstance(groups, list) and any(map(is_keras_3, tf.nest.flatten(groups))):
        raise ValueError(
            "Horovod finds the variables in `groups` by name, and those of Keras 3 share their names. "
            f"Give `groups` a number, {_ON_KERAS_2}."
        )
    return groups


def refuse_xla(size: int) -> None:
    if size > 1 and tf.__internal__.get_enclosing_xla_context() is not None:
        raise ValueError(
            "XLA cannot compile this Horovod's all-reduce. Pass jit_compile=False to model.compile, whose "
            "default on a GPU is to use XLA, or to the tf.function that reduces the gradients."
        )


def refuse_sync_batch_norm(layer: Any) -> None:
    if is_keras_3(layer):
        raise ValueError(
            f"hvd.SyncBatchNormalization does not work on Keras 3. Use BatchNormalization, {_ON_KERAS_2}."
        )


def scale_velocities(optimizer: Any, factor: float) -> bool:
    """Apply Horovod's momentum correction. Return False if the optimizer's momentum is no constant."""
    optimizer = innermost(optimizer)
    if not isinstance(momentum := getattr(optimizer, "momentum", None), (int, float)):
        return False
    velocities = getattr(optimizer, "momentums", None) or getattr(optimizer, "_momentums", [])
    # Muon's, for one, do not have the learning rate in them.
    holds_rate = isinstance(optimizer, (keras.optimizers.SGD, keras.optimizers.RMSprop))
    for velocity in velocities if momentum and holds_rate else []:
        velocity.assign(velocity * factor)
    return True


def with_distributed_optimizer(model: Any, wrap: Callable[[Callable[[], Any]], Callable[[], Any]]) -> Any:
    """Wrap the optimizer of a model from `hvd.load_model`, whose custom objects Keras 3 ignores."""
    if is_keras_3(loaded := getattr(model, "optimizer", None)):
        model.optimizer = wrap(lambda: loaded)()
    return model


class _CallableList(list[Any]):
    """A list that can be called, since Horovod's manual calls `optimizer.variables()`."""

    def __call__(self) -> _CallableList:
        return self


class _Reducer:
    def __init__(self, reduce: Callable[..., list[Any]], process_set: Any, scales_local: bool) -> None:
        self._reduce, self._process_set, self._scales_local = reduce, process_set, scales_local
        self.local: set[Any] = set()
        # While a loss scaler around the optimizer has reduced the gradients already.
        self.is_paused = False

    def __call__(self, gradients: Sequence[Any], variables: Sequence[Any]) -> list[Any]:
        size, result, sources = self._process_set.size(), list(gradients), [plain(v) for v in variables]
        if self.is_paused or (size == 1 and not int(os.environ.get("HOROVOD_ELASTIC", "0"))):
            return result
        refuse_xla(size)
        shared = [index for index, source in enumerate(sources) if source.ref() not in self.local]
        reduced = self._reduce([result[index] for index in shared], [sources[index] for index in shared])
        for index, source in enumerate(sources):
            if self._scales_local and source.ref() in self.local and result[index] is not None:
                result[index] = tf.convert_to_tensor(result[index]) / size
        for index, gradient in zip(shared, reduced, strict=True):
            result[index] = gradient
        return result


def distributed_optimizer(
    optimizer: Any,
    reduce: Callable[..., list[Any]],
    process_set: Any,
    scale_local_gradients: bool,
    backward_passes_per_step: int,
) -> Any:
    """Return a copy that reduces in `apply`. Horovod's own wrapper hooks methods that Keras 3 never calls."""
    if backward_passes_per_step > 1:
        raise ValueError(
            "backward_passes_per_step does not work on Keras 3. Give the Keras optimizer "
            f"gradient_accumulation_steps={backward_passes_per_step} instead, {_ON_KERAS_2}."
        )
    base, reducer = type(optimizer), _Reducer(reduce, process_set, scale_local_gradients)

    def apply(self: Any, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        given = None if trainable_variables is None else list(trainable_variables)
        base.apply(self, reducer(grads, given or self._trainable_variables), given)

    members = {
        "apply": apply,
        "register_local_var": lambda _, variable: reducer.local.add(plain(variable).ref()),
        "variables": property(lambda self: _CallableList(base.variables.fget(self))),
        "_horovod_reducer": reducer,
        # With the name and module of its base, a saved model loads without Horovod.
        "__module__": base.__module__,
    }
    kind: Any = type(base.__name__, (base,), members)
    copy = kind.from_config(optimizer.get_config())
    for name in ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern"):  # no part of a config
        if excluded := getattr(innermost(optimizer), name, None):
            setattr(innermost(copy), name, excluded)
    if optimizer.built:
        copy.build(optimizer._trainable_variables)
        for own, original in zip(copy.variables, optimizer.variables, strict=True):
            own.assign(original)
    return copy


def _reduce_before_loss_scaling() -> None:
    """Let the loss scaler see the reduced gradients, so that all ranks skip the same steps.

    `model.compile` puts it around the optimizer, and it skips a step that has overflowed.
    """
    original = keras.optimizers.LossScaleOptimizer.apply

    def apply(self: Any, grads: Sequence[Any], trainable_variables: Any = None) -> Any:
        if (reducer := getattr(self.inner_optimizer, "_horovod_reducer", None)) is None:
            return original(self, grads, trainable_variables)
        given = None if trainable_variables is None else list(trainable_variables)
        reduced, reducer.is_paused = reducer(grads, given or self._trainable_variables), True
        try:
            return original(self, reduced, given)
        finally:
            reducer.is_paused = False

    keras.optimizers.LossScaleOptimizer.apply = apply


if _HAS_KERAS_3:
    _reduce_before_loss_scaling()
