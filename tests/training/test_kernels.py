"""Each faster kernel against Keras' own, in outputs, gradients and state."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from trainmark.schema import catalog

pytestmark = pytest.mark.tensorflow

OWN = """\
import keras

class Block(keras.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = keras.layers.Conv2D(3, 1, activation="tanh"), keras.layers.BatchNormalization()

    def call(self, x):
        return self.norm(self.conv(x))

def build():
    layers = keras.layers
    stack = [Block(), layers.Reshape((4, 12)), layers.LSTM(5), layers.Dense(3)]
    return keras.Sequential([keras.Input((4, 4, 2)), *stack])
"""


def trained_twice(layer, inputs, **arguments):
    import tensorflow as tf

    seen = []
    for scale in (1, 2):
        x = tf.constant(inputs * scale)
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs = [tf.cast(y, tf.float32) for y in tf.nest.flatten(layer(x, training=True, **arguments))]
            loss = sum(tf.reduce_sum(tf.sin(y + tf.range(y.shape[-1], dtype=tf.float32))) for y in outputs)
        seen += [*outputs, *tape.gradient(loss, [x, *layer.trainable_weights])]
    seen += [*layer.weights, *tf.nest.flatten(layer(tf.constant(inputs), training=False))]
    return [np.asarray(each, np.float32) for each in seen]


def twins(kind, shape, options):
    import keras

    inputs = np.random.default_rng(0).normal(1, 2, shape).astype("float32")
    layers = [getattr(keras.layers, kind)(**options) for _ in range(2)]
    for layer in layers:
        layer.build(shape)
    layers[1].set_weights(layers[0].get_weights())
    return *layers, inputs


def kernel_for(kind):
    from trainmark.train.backends.tensorflow.kernels import batch_norm, lstm, pointwise

    return {"BatchNormalization": batch_norm, "Conv2D": pointwise, "LSTM": lstm}[kind]


@pytest.mark.parametrize(
    ("kind", "shape", "options"),
    [
        ("BatchNormalization", (2, 2, 1, 3), {"momentum": 0.5}),  # Bessel's correction would be a third
        ("BatchNormalization", (1, 1, 1, 3), {"momentum": 0.5}),
        ("BatchNormalization", (2, 3, 4, 5), {"axis": 1, "center": False, "epsilon": 1e-7}),
        ("BatchNormalization", (2, 3, 2, 2, 4), {"scale": False, "momentum": 0}),
        ("BatchNormalization", (2, 3, 2, 2, 4), {"axis": 1, "gamma_initializer": "random_normal"}),
        ("BatchNormalization", (4, 3, 3, 2), {"dtype": "mixed_float16"}),
        ("BatchNormalization", (4, 3, 3, 2), {"dtype": "mixed_bfloat16"}),
        ("Conv2D", (2, 3, 4, 5), {"filters": 6, "kernel_size": 1, "bias_initializer": "random_normal"}),
        (
            "Conv2D",
            (2, 3, 4, 5),
            {"filters": 6, "kernel_size": 1, "use_bias": False, "activation": "softmax"},
        ),
        ("LSTM", (3, 5, 2), {"units": 4}),
        ("LSTM", (3, 5, 2), {"units": 4, "return_sequences": True, "return_state": True, "stateful": True}),
    ],
)
def test_a_layer_computes_what_keras_does(kind, shape, options):
    original, replaced, inputs = twins(kind, shape, options)
    assert kernel_for(kind).replace_in(replaced)
    rounding = {"mixed_float16": 4e-3, "mixed_bfloat16": 3e-2}.get(options.get("dtype"), 1e-4)
    for wanted, found in zip(trained_twice(original, inputs), trained_twice(replaced, inputs), strict=True):
        np.testing.assert_allclose(found, wanted, atol=rounding * max(1, np.abs(wanted).max()))


@pytest.mark.parametrize(
    ("kind", "shape", "options"),
    [("BatchNormalization", (2, 3, 2, 2), {}), ("LSTM", (2, 3, 2), {"units": 4})],
)
def test_a_mask_is_left_to_keras(kind, shape, options):
    import tensorflow as tf

    original, replaced, inputs = twins(kind, shape, options)
    assert kernel_for(kind).replace_in(replaced)
    mask = tf.constant(inputs[..., 0] > 1)
    for wanted, found in zip(
        *(trained_twice(x, inputs, mask=mask) for x in (original, replaced)), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "shape", "options"),
    [
        ("BatchNormalization", (2, 2, 2, 3), {"trainable": False}),
        ("BatchNormalization", (2, 2, 2, 3), {"synchronized": True}),
        ("BatchNormalization", (2, 2, 2, 3), {"renorm": True}),
        ("BatchNormalization", (2, 2, 2, 3), {"axis": 2}),
        ("BatchNormalization", (2, 2, 2, 3), {"dtype": "float64"}),
        ("Conv2D", (2, 4, 4, 4), {"filters": 2, "kernel_size": 1, "strides": 2}),
        ("Conv2D", (2, 4, 4, 4), {"filters": 2, "kernel_size": 1, "groups": 2}),
        ("LSTM", (2, 3, 2), {"units": 2, "dropout": 0.5}),
        ("LSTM", (2, 3, 2), {"units": 2, "go_backwards": True}),
        ("LSTM", (2, 3, 2), {"units": 2, "activation": "relu"}),
    ],
)
def test_what_it_would_not_compute_exactly_is_left_alone(kind, shape, options):
    assert not kernel_for(kind).replace_in(twins(kind, shape, options)[0])


def after_three_steps(made):
    losses = [made.stopwatch.time_steps(1).loss for _ in range(3)]
    made.engine.release()
    return np.concatenate([losses, *(variable.numpy().ravel() for variable in made.learner.state)])


@pytest.mark.parametrize(
    ("mode", "optimizer"),
    list(zip(catalog.MODES, ["adam", "momentum", "adam", "momentum", "sgd"], strict=True)),
)
def test_a_users_model_trains_as_without_them_in_every_mode(job, mode, optimizer):
    Path("own.py").write_text(OWN)
    keys = {"model": "own.py:build", "mode": mode, "optimizer": optimizer, "learning_rate": 0.05}
    tuned, plain = job(**keys), job(**keys, tuning=False)
    assert (tuned.learner.kernels.keys(), plain.learner.kernels) == (set(catalog.KERNEL_SWITCHES), {})
    np.testing.assert_allclose(after_three_steps(tuned), after_three_steps(plain), atol=1e-4)


def test_each_has_its_switch_and_gpus_keep_cudnn(job):
    from trainmark.train.backends.tensorflow.kernels import replace_kernels

    Path("own.py").write_text(OWN)
    made = job(model="own.py:build", tuning=False)

    def replaced(**changes):
        settings = replace(made.settings, **changes)
        return replace_kernels(settings, made.learner.model, made.learner.optimizer).keys()

    for switch in catalog.KERNEL_SWITCHES:
        assert replaced(tuning={switch: False}) == set(catalog.KERNEL_SWITCHES) - {switch}
    assert replaced(tuning={}, device="gpu") == {"fused_batch_norm", "fused_optimizer"}


def test_batch_norm_counts_a_batch_whose_size_is_known_only_when_it_runs():
    import tensorflow as tf

    original, replaced, inputs = twins("BatchNormalization", (2, 2, 1, 3), {"momentum": 0.5})
    assert kernel_for("BatchNormalization").replace_in(replaced)
    for layer in (original, replaced):
        any_batch = [tf.TensorSpec((None, None, 1, 3))]
        tf.function(lambda x, layer=layer: layer(x, training=True), input_signature=any_batch)(inputs)
    np.testing.assert_allclose(replaced.get_weights(), original.get_weights(), atol=1e-5)


def test_an_lstm_inside_a_layer_of_another_precision_trains():
    import keras

    inner = keras.layers.LSTM(2, dtype="float32")
    outer, inputs = (
        keras.layers.TimeDistributed(inner, dtype="mixed_float16"),
        np.ones((2, 2, 3, 1), "float32"),
    )
    plain = np.asarray(outer(inputs))
    assert kernel_for("LSTM").replace_in(inner)
    np.testing.assert_allclose(outer(inputs), plain, atol=1e-3)
