"""What the strategies of tf.distribute share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from trainmark.train.backends.tensorflow.strategies import BaseStrategy, ReplicaFunction


class DistributeStrategy(BaseStrategy):
    updates_alone = False
    distribution: tf.distribute.Strategy

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self.distribution.scope():
            yield

    def run(self, function: ReplicaFunction, inputs: Any, labels: Any) -> list[tf.Tensor]:
        here = len(self.distribution.extended.worker_devices)
        batches = list(zip(inputs, labels, strict=True)) if here > 1 else [(inputs, labels)]
        arguments = iter((self.rank + index, *batch) for index, batch in enumerate(batches))
        spread = self.distribution.experimental_distribute_values_from_function(lambda _: next(arguments))
        results = self.distribution.run(tf.autograph.experimental.do_not_convert(function), args=spread)
        return list(self.distribution.experimental_local_results(results))

    def reduce(self, tensors: list[tf.Tensor], operation: str = "mean") -> list[tf.Tensor]:
        return list(tf.distribute.get_replica_context().all_reduce(operation, tensors))

    def copies(self, variable: tf.Variable) -> list[tf.Variable]:
        return list(self.distribution.experimental_local_results(variable))


class CentralVariables(DistributeStrategy):
    """A strategy with one copy of each variable, which all replicas read."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self.distribution.scope(), tf.variable_creator_scope(_with_aggregation):
            yield

    def copies(self, variable: tf.Variable) -> list[tf.Variable]:
        return [variable] * len(self.devices)


def _with_aggregation(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
    """Create a variable that only the first replica updates, unless it is trainable.

    Keras does not say how replicas share batch statistics and seeds, and TensorFlow will not guess.
    """
    if not options.get("trainable") and options.get("aggregation") in (None, tf.VariableAggregation.NONE):
        options["aggregation"] = tf.VariableAggregation.ONLY_FIRST_REPLICA
    return create(**options)
