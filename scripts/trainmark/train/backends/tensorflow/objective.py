"""A model's loss and accuracy on one batch."""

from __future__ import annotations

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from trainmark.schema.settings import TrainingSettings
from trainmark.train.batches import PADDING
from trainmark.train.errors import InputError


class Score(NamedTuple):
    to_minimise: tf.Tensor
    # Sums over the batch's labels, which are its examples, or its words.
    loss: tf.Tensor
    correct: tf.Tensor
    labels: tf.Tensor


def label_kinds(model: keras.Model, outputs: Any) -> list[str]:
    """Return for each output what its loss takes: `classes`, `one_hot`, or `values` of its own shape."""
    flat = tf.nest.flatten(outputs)
    if not _has_loss(model):
        return ["classes" if output.shape[-1] > 1 else "values" for output in flat]
    losses = model.loss
    if isinstance(losses, dict) and not isinstance(outputs, dict):
        losses = [losses.get(name) for name in model.output_names]
    names = [_name(loss) for loss in keras.tree.flatten(losses)]
    kinds = ["classes" if "sparse" in n else "one_hot" if "categorical" in n else "values" for n in names]
    return kinds * len(flat) if len(kinds) == 1 else kinds


class Objective:
    """Computes a compiled model's own loss, or else cross-entropy over its last axis."""

    def __init__(self, model: keras.Model, outputs: Any, settings: TrainingSettings) -> None:
        self._model, self._sum_over_time = model, settings.model_facts.recipe.sum_over_time
        self._is_synthetic = settings.is_synthetic
        kinds = label_kinds(model, outputs)
        self._kind = kinds[0] if isinstance(outputs, tf.Tensor) else "values"
        self.has_accuracy = self._kind != "values"
        if not _has_loss(model) and not self.has_accuracy:
            raise InputError("the model does not give one score per class. Compile it with its loss")
        self._gives_probabilities = _ends_in_softmax(model)

    def __call__(self, inputs: Any, labels: Any, training: bool) -> Score:
        return self.score(inputs, labels, self._model(inputs, training=training), training)

    def score(self, inputs: Any, labels: Any, outputs: Any, training: bool) -> Score:
        if _has_loss(self._model):
            return self._compiled(inputs, labels, outputs, training)
        logits = tf.cast(outputs, tf.float32)
        if self._gives_probabilities:
            logits = tf.math.log(tf.maximum(logits, keras.backend.epsilon()))
        labels = self._as_classes(labels, logits)
        counted = tf.cast(tf.not_equal(labels, PADDING), tf.float32)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(labels, 0), logits)
        loss, count = tf.reduce_sum(losses * counted), tf.reduce_sum(counted)
        mean = loss / (examples_in(labels) if self._sum_over_time else count)
        return Score(sum(self._model.losses, mean), loss, self._correct(labels, logits), count)

    def _compiled(self, inputs: Any, labels: Any, outputs: Any, training: bool) -> Score:
        correct, count = tf.constant(0.0), examples_in(labels)
        if self.has_accuracy:
            classes = self._as_classes(labels, outputs)
            correct = self._correct(classes, outputs)
            count = tf.reduce_sum(tf.cast(tf.not_equal(classes, PADDING), tf.float32))
            if self._kind == "one_hot" and labels.shape.rank < outputs.shape.rank:
                labels = tf.one_hot(classes, outputs.shape[-1])
        mean = tf.cast(self._model.compute_loss(inputs, labels, outputs, training=training), tf.float32)
        return Score(mean, mean * count, correct, count)

    def _correct(self, classes: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        """Count the correct predictions, unless the labels are random and so not worth the pass."""
        if self._is_synthetic:
            return tf.constant(0.0)
        hits = tf.equal(tf.argmax(outputs, axis=-1, output_type=tf.int32), classes)
        return tf.reduce_sum(tf.cast(hits, tf.float32))

    @staticmethod
    def _as_classes(labels: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        if labels.shape.rank == outputs.shape.rank:
            labels = labels[..., 0] if labels.shape[-1] == 1 else tf.argmax(labels, axis=-1)
        return tf.cast(labels, tf.int32)


def examples_in(labels: Any) -> tf.Tensor:
    return tf.cast(tf.shape(tf.nest.flatten(labels)[0])[0], tf.float32)


def _has_loss(model: keras.Model) -> bool:
    return getattr(model, "loss", None) is not None


def _name(loss: object) -> str:
    return (loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)).lower()


def _ends_in_softmax(layer: keras.Layer) -> bool:
    if getattr(layer, "layers", None):
        return _ends_in_softmax(layer.layers[-1])
    activation = getattr(layer, "activation", None)
    return isinstance(layer, keras.layers.Softmax) or activation is keras.activations.softmax
