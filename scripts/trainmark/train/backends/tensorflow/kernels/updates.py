"""An optimizer's update in one pass over each weight. Keras 3 makes up to ten, with a temporary for each."""

from __future__ import annotations

from functools import partial

import keras
import tensorflow as tf


def replace_in(optimizer: keras.Optimizer) -> bool:
    """Fuse the update of SGD or Adam. The kernels for Adagrad and RMSprop have other formulas than Keras."""
    update = _UPDATES.get(type(optimizer))
    if not update or getattr(optimizer, "amsgrad", False) or getattr(optimizer, "nesterov", False):
        return False
    optimizer.update_step = partial(update, optimizer)
    return True


def _sgd(sgd: keras.Optimizer, gradient: tf.Tensor, weight: tf.Variable, rate: tf.Tensor) -> None:
    if not sgd.momentum:
        tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=rate, delta=gradient)
        return
    velocity = sgd.momentums[sgd._get_variable_index(weight)].value
    tf.raw_ops.ResourceApplyKerasMomentum(
        var=weight.handle, accum=velocity.handle, lr=rate, grad=gradient, momentum=sgd.momentum
    )


def _adam(adam: keras.Optimizer, gradient: tf.Tensor, weight: tf.Variable, rate: tf.Tensor) -> None:
    index, step = adam._get_variable_index(weight), tf.cast(adam.iterations + 1, tf.float32)
    tf.raw_ops.ResourceApplyAdam(
        var=weight.handle,
        m=adam._momentums[index].value.handle,
        v=adam._velocities[index].value.handle,
        beta1_power=adam.beta_1**step,
        beta2_power=adam.beta_2**step,
        lr=rate,
        beta1=adam.beta_1,
        beta2=adam.beta_2,
        epsilon=adam.epsilon,
        grad=gradient,
    )


_UPDATES = {keras.optimizers.SGD: _sgd, keras.optimizers.Adam: _adam}
