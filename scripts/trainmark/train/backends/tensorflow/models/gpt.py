"""GPT-2 (Radford et al., 2019): pre-norm blocks with biases, learned positions, and a tied output."""

import math
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.tensorflow.models.lstm import TiedOutput

_DEVIATION, _EPSILON = 0.02, 1e-5

Shape = tuple[Any, ...]


def build(request: ModelRequest) -> keras.Model:
    args, width = request.args, request.args["width"]
    # Smaller for what is added to the residual stream, twice in each block.
    residual = _DEVIATION / math.sqrt(2 * args["layers"])
    tokens = keras.Input(batch_shape=(request.batch_size, None), dtype="int32")
    words = layers.Embedding(request.classes, width, _normal(_DEVIATION))
    x = layers.Dropout(args["dropout"])(Positions(args["context"])(words(tokens)))
    for _ in range(args["layers"]):
        attended = Attention(args["heads"])(_dense(_norm(x), 3 * width, _DEVIATION))
        x = layers.Add()([x, layers.Dropout(args["dropout"])(_dense(attended, width, residual))])
        hidden = layers.Activation(_gelu)(_dense(_norm(x), 4 * width, _DEVIATION))
        x = layers.Add()([x, layers.Dropout(args["dropout"])(_dense(hidden, width, residual))])
    return keras.Model(tokens, TiedOutput(words, use_bias=False)(_norm(x)), name=request.name)


class Positions(layers.Layer):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.context = context

    def build(self, shape: Shape) -> None:
        self.embeddings = self.add_weight(shape=(self.context, shape[-1]), initializer=_normal(_DEVIATION))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return x + self.embeddings[: tf.shape(x)[1]]

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape


class Attention(layers.Layer):
    """Causal attention, from queries, keys and values side by side. TensorFlow has no fused kernel."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def call(self, x: tf.Tensor) -> tf.Tensor:
        (batch, length, _), size = ops.shape(x), x.shape[-1] // 3 // self.heads
        parts = tf.transpose(tf.reshape(x, [batch, length, 3, self.heads, size]), [2, 0, 3, 1, 4])
        queries, keys, values = tf.unstack(parts)
        scores = tf.matmul(queries * size**-0.5, keys, transpose_b=True)
        is_later = tf.range(length)[:, None] < tf.range(length)
        weights = tf.nn.softmax(scores + tf.cast(is_later, x.dtype) * (x.dtype.min / 2))
        return tf.reshape(tf.transpose(weights @ values, [0, 2, 1, 3]), [batch, length, self.heads * size])

    def compute_output_shape(self, shape: Shape) -> Shape:
        return *shape[:2], shape[2] // 3


def _dense(x: keras.KerasTensor, units: int, deviation: float) -> keras.KerasTensor:
    return layers.Dense(units, kernel_initializer=_normal(deviation))(x)


def _norm(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.LayerNormalization(epsilon=_EPSILON)(x)


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return ops.gelu(x, approximate=True)


def _normal(deviation: float) -> keras.Initializer:
    return keras.initializers.RandomNormal(stddev=deviation)
