"""An LSTM whose loop over time multiplies only by the recurrent kernel.

Keras also projects the input and adds up both kernels' gradients inside the loop, a few rows at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

Pair = tuple[tf.Tensor, tf.Tensor]


def replace_in(layer: keras.Layer) -> bool:
    if not (type(layer) is keras.layers.LSTM and layer.built and layer.use_bias):
        return False
    activations = keras.activations.tanh, keras.activations.sigmoid
    is_special = layer.dropout or layer.recurrent_dropout or layer.go_backwards or layer.unroll
    if is_special or (layer.activation, layer.recurrent_activation) != activations or layer.use_cudnn is True:
        return False
    layer.inner_loop = partial(_inner_loop, layer)
    return True


def _inner_loop(
    layer: keras.Layer, sequences: tf.Tensor, initial_state: Any, mask: Any, training: bool = False
) -> Any:
    # Inside a layer of another precision, only the cell's own call sees its weights in the right one.
    is_miscast = any(each.dtype != sequences.dtype for each in [layer.cell.kernel.value, *initial_state])
    if is_miscast or any(each is not None for each in tf.nest.flatten(mask)):
        return type(layer).inner_loop(layer, sequences, initial_state, mask, training)
    cell, by_time = layer.cell, tf.transpose(sequences, [1, 0, 2])
    rows = tf.nn.bias_add(tf.matmul(_as_rows(by_time), cell.kernel), cell.bias)
    projected = tf.reshape(rows, [*keras.ops.shape(by_time)[:2], 4 * layer.units])
    kernel_and_state = map(tf.convert_to_tensor, [cell.recurrent_kernel, *initial_state])
    hidden, carry = tf.custom_gradient(_recur)(projected, *kernel_and_state)
    return hidden[-1], tf.transpose(hidden, [1, 0, 2]), [hidden[-1], carry]


def _recur(
    projected: tf.Tensor, kernel: tf.Tensor, first_hidden: tf.Tensor, first_carry: tf.Tensor
) -> tuple[Pair, Callable[..., Any]]:
    """Return the hidden state at each time and the last carry, with a function for their gradients."""

    def step(state: Pair, inputs: tf.Tensor) -> Pair:
        enter, forget, candidate, output = tf.split(inputs + state[0] @ tf.stop_gradient(kernel), 4, axis=1)
        carry = tf.sigmoid(forget) * state[1] + tf.sigmoid(enter) * tf.tanh(candidate)
        return tf.sigmoid(output) * tf.tanh(carry), carry

    sources = [projected, first_hidden, first_carry]
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(sources)
        hidden, carries = tf.scan(step, projected, (first_hidden, first_carry))
        outputs = hidden, carries[-1]

    def gradients(*upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        of_projected, *of_state = tape.gradient(outputs, sources, output_gradients=upstream)
        earlier = tf.concat([first_hidden[None], hidden[:-1]], axis=0)
        return of_projected, tf.matmul(_as_rows(earlier), _as_rows(of_projected), transpose_a=True), *of_state

    return outputs, gradients


def _as_rows(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tensor, [-1, tensor.shape[-1]])
