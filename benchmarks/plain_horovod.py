"""The baseline of `by_hand`: Horovod's documented recipe for TensorFlow 2, with default settings."""

import argparse
import time
from collections.abc import Iterator
from importlib import import_module
from itertools import repeat
from pathlib import Path

import horovod.tensorflow as hvd
import keras
import tensorflow as tf

from trainmark.schema import catalog
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.datasets import Images, mnist_5k

Batch = tuple[tf.Tensor, tf.Tensor]


def main(model: str, dataset: str, mode: str, batch_size: int, warmup: int, steps: int) -> None:
    hvd.init()
    entry = catalog.model_named(model)
    request = ModelRequest(model, entry.shape, entry.classes, {}, batch_size, carry_state=False)
    net = import_module(f"trainmark.train.backends.tensorflow.models.{entry.module}").build(request)
    optimizer = keras.optimizers.get(entry.recipe.optimizer)
    optimizer.learning_rate = entry.recipe.learning_rate
    optimizer.build(net.trainable_weights)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    # Only our build of Horovod can take the variables of Keras 3 themselves.
    weights = [weight.value for weight in net.trainable_weights]
    hvd.broadcast_variables([variable.value for variable in net.weights], root_rank=0)

    def eager_step(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = cross_entropy(labels, net(images, training=True))
        gradients = hvd.DistributedGradientTape(tape).gradient(loss, weights)
        optimizer.apply_gradients(zip(gradients, net.trainable_weights, strict=True))
        return loss

    step = eager_step if mode == "imperative" else tf.function(eager_step)
    digits = mnist_5k.load(Path()) if dataset == "mnist_5k" else None
    batches = _shard(digits, batch_size) if digits else repeat(_random_batch(net, batch_size))
    for _ in range(warmup):
        step(*next(batches))
    started = time.perf_counter()
    for _ in range(steps):
        step(*next(batches))
    rate = steps * batch_size * hvd.size() / (time.perf_counter() - started)
    if digits:
        guesses = net(digits.validation.pixels / 255).numpy().argmax(axis=1)
        print(f"Accuracy: {(guesses == digits.validation.labels).mean()}")
    if hvd.rank() == 0:
        print(f"Total img/sec on {hvd.size()} CPU(s): {rate}")


def _random_batch(net: keras.Model, size: int) -> Batch:
    labels = tf.random.uniform([size], maxval=net.output_shape[-1], dtype=tf.int32)
    return tf.random.uniform([size, *net.input_shape[1:]]), labels


def _shard(digits: Images, batch_size: int) -> Iterator[Batch]:
    own = digits.training.shard(hvd.rank(), hvd.size())
    examples = tf.data.Dataset.from_tensor_slices(((own.pixels / 255).astype("float32"), own.labels))
    yield from examples.repeat().shuffle(len(own)).batch(batch_size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"model": "ResNet50", "dataset": "synthetic", "mode": "hybrid"}.items():
        parser.add_argument(f"--{name}", default=default)
    for name, count in {"batch-size": 32, "warmup": 10, "steps": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=count)
    main(**vars(parser.parse_args()))
