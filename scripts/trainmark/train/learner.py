"""A model with its optimizer, and the one training step that every mode and strategy shares."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainmark.train import catalog
from trainmark.train.errors import InputError
from trainmark.train.feeds import Feed
from trainmark.train.objective import Objective, examples_in
from trainmark.train.optimizers import make_optimizer, make_schedule
from trainmark.train.strategies import Strategy
from trainmark.train.tally import Tally

Function = Callable[..., Any]


class Learner:
    def __init__(
        self, settings: catalog.Settings, model: keras.Model, feed: Feed, strategy: Strategy
    ) -> None:
        self.model, self._strategy = model, strategy
        self.first_batch = inputs, labels = feed.constant or next(iter(feed.training()))
        try:
            outputs = model(inputs, training=False)
            self.objective = Objective(
                model, outputs, catalog.model_named(settings["model"]).recipe.sum_over_time
            )
            self.objective(inputs, labels, training=False)  # a compiled loss builds itself on first use
        except ValueError as error:
            raise InputError(
                f"the model does not fit the data: {' '.join(str(error).split())[:400]}"
            ) from None
        if not model.trainable_weights:
            raise InputError("the model has no trainable weights")
        self._forget_state()
        self.schedule = make_schedule(settings, strategy.size, feed.steps_per_epoch)
        self._optimizer = make_optimizer(settings, self.schedule)
        self._optimizer.build(model.trainable_weights)
        # Running sums of loss, correct labels, labels and examples. They stay on the device between steps.
        self.totals = tf.Variable(tf.zeros(4, tf.float64), trainable=False)
        self._score_held_out = tf.function(
            lambda x, y: self.objective(x, y, training=False), reduce_retracing=True
        )
        strategy.broadcast([weight.value for weight in model.weights])

    def make_step(self, compile_part: Function = lambda part: part) -> Function:
        """`compile_part` wraps the computation on either side of the all-reduce."""
        differentiate, update = compile_part(self._differentiate), compile_part(self._update)

        def step(inputs: Any, labels: Any) -> None:
            update(self._strategy.average(differentiate(inputs, labels)))

        return step

    def _differentiate(self, inputs: Any, labels: Any) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            score = self.objective(inputs, labels, training=True)
            scaled = self._optimizer.scale_loss(score.to_minimise)
        self.totals.assign_add(tf.cast(tf.stack([*score[1:], examples_in(labels)]), tf.float64))
        weights = [weight.value for weight in self.model.trainable_weights]
        gradients = tape.gradient(scaled, weights, unconnected_gradients="zero")
        # An embedding's gradient is sparse. Dense, it is reduced and applied alike in every mode.
        return [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _update(self, gradients: list[tf.Tensor]) -> None:
        self._optimizer.apply(gradients, self.model.trainable_weights)

    def evaluate(self, batches: tf.data.Dataset) -> Tally:
        """Over all workers' batches."""
        # Batch statistics differ between workers, and one model is to be judged.
        self._strategy.broadcast([weight.value for weight in self.model.non_trainable_weights])
        self._forget_state()
        sums = sum((np.array(self._score_held_out(*batch)[1:], np.float64) for batch in batches), np.zeros(3))
        self._forget_state()
        loss, correct, labels = self._strategy.gather(*sums).sum(axis=0)
        if not labels:
            raise InputError("the validation or test data are empty")
        return Tally(loss_sum=loss, correct=correct, labels=round(labels))

    @contextmanager
    def without_learning(self) -> Iterator[None]:
        """Puts weights and optimizer back afterwards, so that the length of the warm-up changes no result."""
        variables = self.model.variables + self._optimizer.variables
        # On disk, because a copy in memory would count towards the run's peak.
        with tempfile.TemporaryFile() as file:
            for variable in variables:
                file.write(variable.numpy().tobytes())
            yield
            file.seek(0)
            for variable in variables:
                like = variable.numpy()
                variable.assign(np.frombuffer(file.read(like.nbytes), like.dtype).reshape(like.shape))
        self._forget_state()

    def fingerprint(self) -> str:
        """Of the trainable weights; `not-finite` if any of them is."""
        digest = hashlib.sha256()
        for weight in self.model.trainable_weights:
            values = weight.numpy()
            if not np.isfinite(values).all():
                return "not-finite"
            digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def parameters(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.model.weights)

    def device(self) -> str:
        return str(
            tf.DeviceSpec.from_string(self.model.trainable_weights[0].value.device).device_type
        ).lower()

    def _stateful_layers(self) -> list[keras.layers.RNN]:
        return [x for x in leaf_layers(self.model) if isinstance(x, keras.layers.RNN) and x.stateful]

    def _forget_state(self) -> None:
        for layer in self._stateful_layers():
            layer.reset_state()


def leaf_layers(model: keras.Model) -> list[keras.Layer]:
    """With nested models opened up, and each layer once."""
    nested = (leaf_layers(layer) if isinstance(layer, keras.Model) else [layer] for layer in model.layers)
    return list({id(layer): layer for layers in nested for layer in layers}.values())
