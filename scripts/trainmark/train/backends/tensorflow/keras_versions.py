"""The few places in which Keras 2, of TensorFlow 2.15, differs from Keras 3 for us.

Keras 2 also lacks names such as keras.Layer, so the modules that it runs postpone their annotations.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

IS_KERAS_2 = keras.__version__.startswith("2.")


def tf_variables(variables: Iterable[Any]) -> list[tf.Variable]:
    """Return the TensorFlow variables that Keras 3 wraps, which Horovod and tf.distribute need."""
    return [variable if IS_KERAS_2 else variable.value for variable in variables]


def scaled_loss(optimizer: Any, loss: tf.Tensor) -> tf.Tensor:
    return loss if IS_KERAS_2 else optimizer.scale_loss(loss)


def output_specs(model: keras.Model, inputs: Any) -> Any:
    if IS_KERAS_2:
        return model.compute_output_signature(tf.nest.map_structure(tf.TensorSpec.from_tensor, inputs))
    return model.compute_output_spec(
        keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape, x.dtype.name), inputs)
    )
