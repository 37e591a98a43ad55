"""A model with its optimizer, and the one training step that every mode and strategy shares."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module

import keras
import numpy as np
import tensorflow as tf

from trainmark.train import catalog
from trainmark.train.feeding import Feed
from trainmark.train.strategies import Strategy

_OPTIMIZERS = {
    "sgd": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "adagrad": keras.optimizers.Adagrad,
    "adam": keras.optimizers.Adam,
    "rmsprop": keras.optimizers.RMSprop,
}


class Learner:
    def __init__(self, settings: catalog.Settings, feed: Feed, strategy: Strategy) -> None:
        module = import_module(f"trainmark.train.models.{catalog.model_named(settings['model']).module}")
        self.model = module.build(settings["model"], feed.shape, feed.classes)
        self._strategy = strategy
        # Under weak scaling the global batch grows with the workers, and the rate with it.
        self.learning_rate = settings["learning_rate"] * (
            1 if "global_batch_size" in settings else strategy.size
        )
        self._optimizer = _OPTIMIZERS[settings["optimizer"]](self.learning_rate)
        self._optimizer.build(self.model.trainable_weights)
        strategy.broadcast([weight.value for weight in self.model.weights])

    def step(self, images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        weights = self.model.trainable_weights
        with tf.GradientTape() as tape:
            loss, accuracy = _score(self.model(images, training=True), labels)
        self._optimizer.apply(self._strategy.average(tape.gradient(loss, weights)), weights)
        return loss, accuracy

    def evaluate(self, batches: tf.data.Dataset) -> tuple[float, float, int]:
        """Mean loss and accuracy over all workers' examples, and how many those were."""
        # Batch statistics differ between workers, and one model is to be judged.
        self._strategy.broadcast([weight.value for weight in self.model.non_trainable_weights])
        sums = np.zeros(3)
        for images, labels in batches:
            loss, accuracy = _score(self.model(images, training=False), labels)
            sums += np.array([float(loss), float(accuracy), 1]) * len(labels)
        loss_sum, correct, examples = self._strategy.gather(*sums).sum(axis=0)
        return loss_sum / examples, correct / examples, round(examples)

    @contextmanager
    def without_learning(self) -> Iterator[None]:
        """Puts weights and optimizer back afterwards, so that the length of the warm-up changes no result."""
        saved = [(v, v.numpy()) for v in self.model.variables + self._optimizer.variables]
        yield
        for variable, value in saved:
            variable.assign(value)

    def fingerprint(self) -> str:
        """Of the trainable weights; `not-finite` if any of them is."""
        digest = hashlib.sha256()
        for weight in self.model.trainable_weights:
            values = weight.numpy()
            if not np.isfinite(values).all():
                return "not-finite"
            digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def device(self) -> str:
        return str(
            tf.DeviceSpec.from_string(self.model.trainable_weights[0].value.device).device_type
        ).lower()


def _score(logits: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    correct = tf.equal(tf.argmax(logits, axis=-1, output_type=tf.int32), labels)
    return tf.reduce_mean(loss), tf.reduce_mean(tf.cast(correct, tf.float32))
