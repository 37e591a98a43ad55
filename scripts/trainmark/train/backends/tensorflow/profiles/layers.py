"""Forward and backward time of the whole net, and of each layer alone on the inputs that it really gets."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainmark.schema import log_lines
from trainmark.train.backends.tensorflow.learner import Function, leaf_layers
from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer

_ROUNDS = 5
_SECONDS_EACH = 0.01

# Forward, and backward if any gradient flows.
_Passes = tuple[Callable[[], object], Callable[[], object] | None]


@dataclass
class _Call:
    layer: keras.Layer
    # Positional and keyword arguments, as a nest.
    arguments: Any
    # Positions in the flattened nest to which the real backward pass sends a gradient.
    differentiated: list[int]


def profile(trainer: TensorFlowTrainer, run_dir: Path) -> None:
    if trainer.strategy.rank != 0:
        return
    inputs, labels = trainer.learner.first_batch

    def whole(batch: Any) -> tf.Tensor:
        given, wanted = tf.nest.map_structure(tf.stop_gradient, batch)
        return trainer.learner.objective(given, wanted, training=True).to_minimise

    calls = _record_calls(trainer)
    passes = [_passes(trainer.engine.compile(whole), (inputs, labels), [], trainer.learner.model)]
    passes += [_passes_of_layer(trainer, call) for call in calls]
    # In rounds, so that drift of the machine meets the whole net and each layer alike. The first one traces.
    _, *rounds = (
        [[_mean_ms(action, trainer) for action in both] for both in passes] for _ in range(1 + _ROUNDS)
    )
    (forward, backward), *times = np.median(rounds, axis=0)
    print(log_lines.WHOLE_NET(forward=forward, backward=backward))
    for number, (call, (forward, backward)) in enumerate(zip(calls, times, strict=True), start=1):
        weights = sum(int(np.prod(weight.shape)) for weight in call.layer.trainable_weights)
        layer = {"position": number, "layer": call.layer.name, "type": type(call.layer).__name__}
        print(log_lines.LAYER(**layer, parameters=weights, forward_time=forward, backward_time=backward))


def _record_calls(trainer: TensorFlowTrainer) -> list[_Call]:
    seen: list[tuple[keras.Layer, Any]] = []
    depth = 0

    def recording(layer: keras.Layer, original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal depth
            if depth == 0:
                seen.append((layer, (args, kwargs)))
            depth += 1
            outputs = original(*args, **kwargs)
            depth -= 1
            return outputs

        return call

    originals = [(layer, layer.call) for layer in leaf_layers(trainer.learner.model)]
    for layer, original in originals:
        layer.call = recording(layer, original)
    inputs, labels = trainer.learner.first_batch
    with tf.GradientTape() as tape:
        loss = trainer.learner.objective(inputs, labels, training=True).to_minimise
    for layer, original in originals:
        layer.call = original
    floats = [{i: x for i, x in enumerate(tf.nest.flatten(nest)) if _is_float(x)} for _, nest in seen]
    return [
        _Call(layer, nest, [position for position, gradient in gradients.items() if gradient is not None])
        for (layer, nest), gradients in zip(seen, tape.gradient(loss, floats), strict=True)
    ]


def _passes_of_layer(trainer: TensorFlowTrainer, call: _Call) -> _Passes:
    flat = tf.nest.flatten(call.arguments)
    tensors = {position: x for position, x in enumerate(flat) if tf.is_tensor(x)}

    def alone(given: dict[int, tf.Tensor]) -> Any:
        given = {i: x if i in call.differentiated else tf.stop_gradient(x) for i, x in given.items()}
        args, kwargs = tf.nest.pack_sequence_as(call.arguments, [given.get(i, x) for i, x in enumerate(flat)])
        return call.layer(*args, **kwargs)

    return _passes(
        trainer.engine.compile(alone), tensors, [tensors[i] for i in call.differentiated], call.layer
    )


def _passes(function: Function, argument: Any, watched: list[tf.Tensor], owner: keras.Layer) -> _Passes:
    sources = watched + [weight.value for weight in owner.trainable_weights]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(watched)
        outputs = [x for x in tf.nest.flatten(function(argument)) if _is_float(x)]
    upstream = [tf.ones_like(output) for output in outputs]
    backward = partial(tape.gradient, outputs, sources, output_gradients=upstream)
    return partial(function, argument), backward if sources and outputs else None


def _mean_ms(action: Callable[[], object] | None, trainer: TensorFlowTrainer) -> float:
    if action is None:
        return 0.0
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < _SECONDS_EACH:
        action()
        trainer.engine.synchronize()
        calls += 1
    return 1000 * (time.perf_counter() - started) / calls


def _is_float(value: Any) -> bool:
    return bool(tf.is_tensor(value) and value.dtype.is_floating)
