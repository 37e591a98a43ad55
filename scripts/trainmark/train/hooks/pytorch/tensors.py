"""Finds the tensors in what a module takes and returns, and describes them without keeping them alive."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from itertools import islice
from typing import Any

import torch
from torch import Tensor

# These bound the cost for a batch that is a long list, or a model that returns all of its layers' states.
_MOST_ITEMS = 32
_DEEPEST = 4
_NO_CONTAINERS = (type(None), bool, int, float, str)


class Input:
    """A tensor of data, as opposed to one that the model has computed."""

    __slots__ = ("_owner", "dtype", "identity", "list_length", "name", "shape")

    def __init__(self, tensor: Any, name: object = None, list_length: int = 0) -> None:
        self.shape: tuple[int, ...] = tuple(tensor.shape)
        self.dtype = tensor.dtype
        self.name = name
        # Above 0, it is one of a list of like tensors, each of which may be a sample of its own.
        self.list_length = list_length
        # A tensor has one weak reference for all who ask. Unlike the tensor's id, that of the reference
        # cannot pass to the next batch, as long as this holds it.
        base = tensor._base
        self._owner = weakref.ref(tensor if base is None else base)
        offset = tensor.storage_offset() if tensor.layout is torch.strided else 0
        version = 0 if tensor.is_inference() else tensor._version
        # This is the same for the same values, also through a view that was made again.
        self.identity = (id(self._owner), offset, version, self.shape)

    @property
    def is_index(self) -> bool:
        """Tell whether an embedding could look it up, which it cannot with the bytes of an image."""
        return self.dtype is torch.int64 or self.dtype is torch.int32


def find_inputs(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Input], bool]:
    """Return the data among a call's arguments, and whether any other argument came out of the model."""
    found: list[tuple[Any, object, int]] = []
    for value in args:
        _collect(value, None, found, 1)
    for keyword, value in kwargs.items():
        _collect(value, keyword, found, 1)
    inputs, is_downstream = [], False
    for tensor, name, list_length in found:
        if tensor.grad_fn is not None:
            is_downstream = True
        elif tensor.ndim and not (tensor.requires_grad and isinstance(tensor, torch.nn.Parameter)):
            inputs.append(Input(tensor, name, list_length))
    return inputs, is_downstream


def find_shapes(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """Return the shapes of all tensors among a call's arguments."""
    shapes = []
    for value in (*args, *kwargs.values()) if kwargs else args:
        if isinstance(value, Tensor):
            shapes.append(value.shape)
        elif value is not None:
            shapes += [tensor.shape for tensor in find_tensors(value)]
    return tuple(shapes)


def find_tensors(value: Any) -> list[Any]:
    """Return the tensors in a nest of sequences, mappings and data classes."""
    if isinstance(value, Tensor):
        return [value]
    found: list[tuple[Any, object, int]] = []
    _collect(value, None, found, 1)
    return [tensor for tensor, _, _ in found]


def _collect(value: Any, name: object, found: list[tuple[Any, object, int]], depth: int) -> None:
    if isinstance(value, Tensor):
        found.append((value, name, 0))
    elif isinstance(value, _NO_CONTAINERS) or depth > _DEEPEST or len(found) > _MOST_ITEMS:
        return
    elif isinstance(value, (list, tuple)):
        items = list(islice(value, _MOST_ITEMS))
        if items and all(_is_like(item, items[0]) for item in items):
            found += [(item, name, len(value)) for item in items]
        else:
            for item in items:
                _collect(item, name, found, depth + 1)
    elif isinstance(value, Mapping):
        for key, item in islice(value.items(), _MOST_ITEMS):
            _collect(item, key, found, depth + 1)
    elif hasattr(type(value), "__dataclass_fields__"):
        _collect(getattr(value, "__dict__", None), name, found, depth)


def _is_like(item: Any, first: Any) -> bool:
    return isinstance(item, Tensor) and item.ndim == first.ndim and item.dtype is first.dtype
