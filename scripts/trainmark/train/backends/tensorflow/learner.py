"""A model with its optimizer, and the one training step that every mode and strategy shares."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.schema import catalog, log_lines
from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared.learning import does_not_fit, evaluation_tally
from trainmark.train.backends.shared.schedule import make_schedule
from trainmark.train.backends.tensorflow.feeds import Feed
from trainmark.train.backends.tensorflow.flops import MultiplyAddCounter
from trainmark.train.backends.tensorflow.keras_versions import scaled_loss, tf_variables
from trainmark.train.backends.tensorflow.kernels import replace_kernels
from trainmark.train.backends.tensorflow.objective import Objective, examples_in
from trainmark.train.backends.tensorflow.optimizers import make_optimizer
from trainmark.train.backends.tensorflow.strategies import BaseStrategy, ReplicaFunction
from trainmark.train.errors import InputError
from trainmark.train.faults import Faults
from trainmark.train.pacing.tally import Tally

_SAMPLED = 1024

Function = Callable[..., Any]
# Makes a step, given what to wrap around the computation on either side of the all-reduce.
StepMaker = Callable[[Callable[[Function], Function]], Function]


def uncompiled(function: Function) -> Function:
    return function


class Learner:
    def __init__(
        self, settings: TrainingSettings, model: keras.Model, feed: Feed, strategy: BaseStrategy
    ) -> None:
        self.model, self.strategy = model, strategy
        self.faults = Faults(settings, strategy.worker)
        self.counter = MultiplyAddCounter()
        own = (feed.parts or [feed])[0]
        with strategy.input_scope(strategy.rank):
            self.first_batch = inputs, labels = own.constant or next(iter(own.training()))
        try:
            with self.counter.watching():
                outputs = model(inputs, training=False)
            self.objective = Objective(model, outputs, settings)
            self.objective.score(inputs, labels, outputs, training=False)  # this builds a compiled loss
        except ValueError as error:
            raise does_not_fit(error) from None
        if not model.trainable_weights:
            raise InputError("the model has no trainable weights")
        self._reset_recurrent_state()
        self.schedule = make_schedule(settings, strategy.size, feed.steps_per_epoch)
        with strategy.scope():
            self.optimizer = make_optimizer(settings, self.schedule)
            self.optimizer.build(model.trainable_weights)
        self.kernels = replace_kernels(settings, model, self.optimizer)
        # Running sums of loss, correct labels, labels and examples. They stay on the device between steps.
        with tf.device(strategy.variable_devices[0]):
            self.totals = tf.Variable(tf.zeros(4, tf.float64), trainable=False)
        self._score_held_out = tf.function(
            lambda x, y: self.objective(x, y, training=False),
            reduce_retracing=True,
            autograph=catalog.is_user_code(settings.model),
        )
        strategy.broadcast(tf_variables(model.weights))

    @property
    def state(self) -> list[keras.Variable]:
        """Return all variables that training changes and that replicas have in common."""
        return [*self.model.weights, *self.optimizer.variables]

    def make_step(self, compile_part: Function, reduce: bool = True) -> Function:
        differentiate = compile_part(self.differentiate)
        update = compile_part(self._update) if self.strategy.updates_alone else self._update

        def on_replica(replica: int, inputs: Any, labels: Any) -> tf.Tensor:
            sums, gradients = differentiate(self.with_slowdown(replica, inputs), labels)
            update(self.strategy.reduce(gradients) if reduce else gradients)
            return sums

        return self.on_all_replicas(on_replica)

    def on_all_replicas(self, function: ReplicaFunction) -> Function:
        """Return a step that calls `function` on each replica, and adds the results to the totals."""

        def step(inputs: Any, labels: Any) -> None:
            self.totals.assign_add(tf.add_n(self.strategy.run(function, inputs, labels)))

        return step

    def differentiate(self, inputs: Any, labels: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            score = self.objective(inputs, labels, training=True)
            scaled = scaled_loss(self.optimizer, score.to_minimise)
        weights = tf_variables(self.model.trainable_weights)
        gradients = tape.gradient(scaled, weights, unconnected_gradients="zero")
        sums = tf.cast(tf.stack([*score[1:], examples_in(labels)]), tf.float64)
        # An embedding's gradient is sparse. Dense, it is reduced and applied alike in every mode.
        return sums, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def with_slowdown(self, replica: int, inputs: Any) -> Any:
        """Return the inputs after the sleep of a `slow` fault.

        Every replica gets the operation, since Horovod matches tensors by their names.
        """
        if not self.faults.slowdowns:
            return inputs

        def sleep() -> np.int32:
            self.faults.sleep(replica)
            return np.int32(0)

        with tf.device("CPU:0"):
            slept = tf.numpy_function(sleep, [], tf.int32)
        with tf.control_dependencies([slept]):
            return tf.nest.map_structure(tf.identity, inputs)

    def _update(self, gradients: list[tf.Tensor]) -> None:
        self.optimizer.apply_gradients(zip(gradients, self.model.trainable_weights, strict=True))

    def evaluate(self, feed: Feed, split: str) -> Tally:
        """Score the model on all workers' batches of a held-out split."""
        # Batch statistics differ between workers, and one model is to be judged.
        self.strategy.broadcast(tf_variables(self.model.non_trainable_weights))
        sums = np.zeros(3)
        for part in feed.parts or [feed]:
            self._reset_recurrent_state()
            for batch in part.evaluation[split]:
                sums += self._score_held_out(*batch)[1:]
        self._reset_recurrent_state()
        return evaluation_tally(self.strategy.gather(*sums))

    @contextmanager
    def restoring_state(self) -> Iterator[None]:
        """Put weights and optimizer back on exit, so that the length of the warm-up changes no result."""
        variables = tf_variables(self.model.variables + self.optimizer.variables)
        # On disk, because a copy in memory would count towards the run's peak.
        with tempfile.TemporaryFile() as file:
            for variable in variables:
                file.write(variable.numpy().tobytes())
            yield
            file.seek(0)
            for variable in variables:
                like = variable.numpy()
                variable.assign(np.frombuffer(file.read(like.nbytes), like.dtype).reshape(like.shape))
        self._reset_recurrent_state()

    def fingerprint(self, local_replica: int = 0) -> str:
        """Return a hash of the trainable weights, or NOT_FINITE if any of them is not finite."""
        digest = hashlib.sha256()
        for weight in tf_variables(self.model.trainable_weights):
            values = self.strategy.copies(weight)[local_replica].numpy()
            if not np.isfinite(values).all():
                return log_lines.NOT_FINITE
            digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def sample_weights(self, local_replica: int = 0) -> NDArray[np.float64]:
        """Return some values of each trainable weight, enough to tell how far it has moved."""
        copies = (self.strategy.copies(w)[local_replica] for w in tf_variables(self.model.trainable_weights))
        rows = (copy.numpy().ravel() for copy in copies)
        return np.concatenate([row[:: 1 + row.size // _SAMPLED].astype(np.float64) for row in rows])

    def parameters(self) -> int:
        return sum(int(np.prod(weight.shape)) for weight in self.model.weights)

    def _stateful_layers(self) -> list[keras.layers.RNN]:
        return [x for x in leaf_layers(self.model) if isinstance(x, keras.layers.RNN) and x.stateful]

    def _reset_recurrent_state(self) -> None:
        for layer in self._stateful_layers():
            layer.reset_state()


def leaf_layers(model: keras.Model) -> list[keras.Layer]:
    """Return each layer once, with nested models opened up."""
    nested = (leaf_layers(layer) if isinstance(layer, keras.Model) else [layer] for layer in model.layers)
    return list({id(layer): layer for layers in nested for layer in layers}.values())
