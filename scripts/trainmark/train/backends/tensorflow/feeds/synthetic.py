"""One random batch in the shapes of a model's inputs and outputs."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Feed
from trainmark.train.backends.tensorflow.keras_versions import output_specs
from trainmark.train.backends.tensorflow.objective import label_kinds
from trainmark.train.batches import WorkerShare
from trainmark.train.errors import InputError


def synthetic_feed(model: keras.Model, share: WorkerShare, open_dimension: int) -> Feed:
    """Return a feed of one random batch. `open_dimension` stands wherever the model leaves a size open."""
    random = np.random.default_rng([share.seed, share.rank])
    if not getattr(model, "inputs", None):
        raise InputError(
            "the model does not tell its input shape. Start it with keras.Input, or give a dataset"
        )
    embeddings = [layer for layer in model._flatten_layers() if isinstance(layer, keras.layers.Embedding)]
    # Also one that is nested in another layer.
    leading = [e for e in embeddings if len(model.inputs) == 1 and model.weights[0] is e.weights[0]]

    def shape_of(tensor: keras.KerasTensor) -> tuple[int, ...]:
        return share.batch_size, *(size or open_dimension for size in tensor.shape[1:])

    def features(tensor: keras.KerasTensor) -> tf.Tensor:
        fed = leading or [layer for layer in embeddings if layer in model.layers and layer.input is tensor]
        if fed or "float" not in str(tensor.dtype):
            words = min((layer.input_dim for layer in fed or embeddings), default=2)
            return tf.cast(random.integers(words, size=shape_of(tensor)), tensor.dtype)
        return tf.cast(random.random(shape_of(tensor), dtype=np.float32), tensor.dtype)

    def labels(output: keras.KerasTensor, kind: str) -> tf.Tensor:
        if kind == "values":
            return tf.cast(random.integers(2, size=output.shape), tf.float32)
        classes = random.integers(output.shape[-1], size=output.shape[:-1], dtype=np.int32)
        return tf.one_hot(classes, output.shape[-1]) if kind == "one_hot" else tf.identity(classes)

    given = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    inputs = tf.nest.map_structure(features, given)
    outputs = output_specs(model, inputs)
    made = map(labels, tf.nest.flatten(outputs), label_kinds(model, outputs))
    # As tuples, because tf.data would stack a list into one tensor.
    nests = _as_tuples((inputs, tf.nest.pack_sequence_as(outputs, list(made))))
    batch = tf.nest.map_structure(tf.identity, nests)
    return Feed("one random batch", lambda: tf.data.Dataset.from_tensors(batch).repeat(), constant=batch)


def _as_tuples(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _as_tuples(value) for key, value in nest.items()}
    return tuple(map(_as_tuples, nest)) if isinstance(nest, list | tuple) else nest
