"""Counts the samples and tokens in the batches that Keras trains on. Their first axis is the samples'."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, Iterable, Iterator, NamedTuple  # noqa: UP035

_TOKEN_NAMES = ("input_ids", "token_ids")
# Narrower ones hold pixels or masks.
_TOKEN_TYPES = ("int16", "int32", "int64", "uint16", "uint32", "uint64")


class Array(NamedTuple):
    # Its key, if it stands in a mapping.
    name: str
    # Labels and weights are no inputs.
    is_input: bool
    dtype: str
    # A ragged array has only its first axis here.
    shape: tuple[int, ...]


def leaves_of(data: object) -> Iterator[tuple[str, bool, Any]]:
    """Yield each array of `x`, `(x, y)` or `(x, y, weights)`, after its name and whether it is an input."""
    parts = data if isinstance(data, (tuple, list)) else [data]
    for index, part in enumerate(parts):
        for name, leaf in _named_leaves("", part):
            yield name, index == 0, leaf


def _named_leaves(name: str, data: object) -> Iterator[tuple[str, Any]]:
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from _named_leaves(str(key), value)
    elif isinstance(data, (tuple, list)):
        for value in data:
            yield from _named_leaves(name, value)
    elif hasattr(data, "shape") and hasattr(data, "dtype"):
        yield name, data


def type_name(leaf: Any) -> str:
    return str(getattr(leaf.dtype, "name", leaf.dtype)).rpartition(".")[2]


def arrays_in(data: object) -> list[Array]:
    """Describe a batch whose arrays have been computed. Nothing is read from a device."""
    return [
        Array(name, is_input, type_name(leaf), _known_axes(tuple(leaf.shape)))
        for name, is_input, leaf in leaves_of(data)
    ]


def _known_axes(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return shape if None not in shape else shape[:1] if shape[0] is not None else ()


def samples_in(arrays: list[Array]) -> int | None:
    """Return the length on which all arrays agree. Those of a graph's nodes and edges, for one, do not."""
    lengths = {array.shape[0] for array in arrays if array.shape}
    return lengths.pop() if len(lengths) == 1 else None


def tokens_in(arrays: list[Array]) -> int | None:
    """Return the size of the one input that holds tokens, or None unless it is clear which that is."""
    inputs = [array for array in arrays if array.is_input]
    found = [array for array in inputs if array.dtype in _TOKEN_TYPES and len(array.shape) == 2]
    if len(inputs) > 1:  # a decoder has tokens too, and other integers may be masks or categories
        named = [array for array in found if array.name.endswith(_TOKEN_NAMES)]
        found = named if named and named[0].name in _TOKEN_NAMES else []
    if len(found) != 1 or samples_in(arrays) is None:
        return None
    rows, length = found[0].shape
    return rows * length if length > 1 else None


def total(counts: Iterable[int | None]) -> int | None:
    known = list(counts)
    return None if None in known or not known else sum(filter(None, known))


def shapes_of(batches: Iterable[list[Array]]) -> str:
    """Describe the inputs of some batches, as in "3 x [6, 32] int64"."""
    texts = Counter(
        ", ".join(f"{list(array.shape)} {array.dtype}" for array in arrays if array.is_input)
        for arrays in batches
    )
    return "" if "" in texts else "; ".join(f"{count} x {text}" for text, count in texts.items())
