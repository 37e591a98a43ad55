"""Counts the multiply-adds of the matrix products and convolutions that eager execution runs."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
from tensorflow.python.framework import op_callbacks

# Any other of these may hold products that we cannot see. The last is a call of a tf.function.
_OPAQUE = re.compile(r"MatMul|Conv(?!ert)|RNN|LSTM|GRU|Xla|PartitionedCall|PyFunc|^__")
_GATES = {"lstm": 4, "gru": 3}

Shape = tuple[int, ...]


class MultiplyAddCounter:
    def __init__(self) -> None:
        self.multiply_adds, self.opaque = 0, ""

    @contextmanager
    def watching(self) -> Iterator[None]:
        op_callbacks.add_op_callback(callback := self._add)
        loop = getattr(keras.layers.RNN, "inner_loop", None)  # Keras 2 has none
        keras.layers.RNN.inner_loop = loop and self._without_trial_step(loop)
        try:
            yield
        finally:
            op_callbacks.remove_op_callback(callback)
            keras.layers.RNN.inner_loop = loop

    def _without_trial_step(self, loop: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap an RNN's loop so that the step which Keras takes first, to learn shapes, is not counted."""

        def counted(layer: Any, sequences: Any, *arguments: Any, **keywords: Any) -> Any:
            before, result = self.multiply_adds, loop(layer, sequences, *arguments, **keywords)
            if self.multiply_adds > before and not layer.unroll:
                steps = keras.tree.flatten(sequences)[0].shape[1]
                self.multiply_adds -= (self.multiply_adds - before) // (steps + 1)
            return result

        return counted

    def _add(
        self, kind: str, inputs: Any, attributes: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        kind = _as_text(kind)
        if graph is not None or not (kind == "Einsum" or _OPAQUE.search(kind)):
            return
        named = dict(zip(attributes[::2], attributes[1::2], strict=True)) if attributes else {}
        shapes = [
            [tuple(getattr(each, "shape", ())) for each in side] for side in (inputs, outputs or [None])
        ]
        if (count := _multiply_adds(kind, shapes[0], shapes[1][0], named)) is None:
            self.opaque = "a tf.function" if kind.startswith("__") else kind
        self.multiply_adds += count or 0


def _multiply_adds(kind: str, inputs: list[Shape], output: Shape, attributes: dict[str, Any]) -> int | None:
    """Return the size of an operation's result times the length of each sum, or None if unknown."""
    if kind == "MatMul" or kind.startswith("BatchMatMul"):
        is_transposed = attributes.get("transpose_a") or attributes.get("adj_x")
        return math.prod(output) * inputs[0][-2 if is_transposed else -1]
    if kind == "Einsum":
        return math.prod(output) * _summed_length(_as_text(attributes["equation"]), inputs)
    if kind in ("Conv", "Conv2D", "Conv3D"):
        return math.prod(output) * math.prod(inputs[1][:-1])
    if kind == "DepthwiseConv2dNative":
        return math.prod(output) * math.prod(inputs[1][:2])
    if kind in ("Conv2DBackpropInput", "Conv3DBackpropInputV2"):  # a transposed convolution
        return math.prod(inputs[2]) * math.prod(inputs[1][:-1])
    if kind.startswith("CudnnRNN") and (gates := _GATES.get(_as_text(attributes.get("rnn_mode", "lstm")))):
        return math.prod(output) * gates * (inputs[0][-1] + output[-1])
    return None


def _summed_length(equation: str, inputs: list[Shape]) -> int:
    """Return the length of an einsum's sums, or 0 if it is no matrix product."""
    operands, _, result = equation.partition("->")
    first, _, second = operands.partition(",")
    before, _, after = first.partition("...")
    lengths = dict(zip(before, inputs[0], strict=False)) | dict(
        zip(after[::-1], inputs[0][::-1], strict=False)
    )
    summed = [length for axis, length in lengths.items() if axis in second and axis not in result]
    return math.prod(summed) if summed else 0


def _as_text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
