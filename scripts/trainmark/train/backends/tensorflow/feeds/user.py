"""Batches from the user's own `file.py:function`."""

import tensorflow as tf

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared import user_code
from trainmark.train.backends.tensorflow.feeds import Feed
from trainmark.train.backends.tensorflow.strategies import BaseStrategy
from trainmark.train.batches import WorkerShare
from trainmark.train.errors import InputError


def user_feed(settings: TrainingSettings, share: WorkerShare, strategy: BaseStrategy) -> Feed:
    name = settings.dataset
    returned = user_code.call_for_data(settings, share)
    pipelines = list(returned) if isinstance(returned, tuple | list) else [returned]
    if not 1 <= len(pipelines) <= 3 or not all(map(_yields_pairs, pipelines)):
        raise InputError(
            f"{name} must return a tf.data.Dataset of (inputs, labels), or a tuple of those for training, "
            "validation and test"
        )
    training, *held_out = pipelines
    if any(pipeline.cardinality() == tf.data.INFINITE_CARDINALITY for pipeline in held_out):
        raise InputError(f"the validation or test data of {name} never end. Remove their repeat()")
    first = next(iter(training), None)
    sizes = [tensor.shape[:1].as_list() for tensor in tf.nest.flatten(first or ())]
    if not sizes or any(size != [share.batch_size] for size in sizes):
        raise InputError(
            f"{name} did not start with a batch of {share.batch_size}. Batch by its first argument"
        )
    steps = 0
    if settings.epochs or settings.target:
        # All workers take the same number of steps, or the others would wait for ever.
        steps = int(strategy.gather(_length(training, name)).min())
        training = training.take(steps)
    inputs = training.element_spec[0]
    return Feed(
        description=f"from {name}",
        training=training.repeat,
        steps_per_epoch=steps,
        evaluation=dict(zip(("validation", "test"), held_out, strict=False)),
        shape=tuple(inputs.shape[1:]) if isinstance(inputs, tf.TensorSpec) and inputs.shape.rank else None,
    )


def _yields_pairs(pipeline: object) -> bool:
    spec = pipeline.element_spec if isinstance(pipeline, tf.data.Dataset) else None
    return isinstance(spec, tuple) and len(spec) == 2


def _length(pipeline: tf.data.Dataset, name: str) -> int:
    known = int(pipeline.cardinality())
    if known == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"{name} never ends, and so has no epochs. Remove its repeat(), or give steps")
    return known if known >= 0 else sum(1 for _ in pipeline)
