"""A model is a module with `build(request)`, which returns a Keras model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Request:
    name: str
    # Of one example; None leaves it to the model.
    shape: tuple[int | None, ...] | None
    classes: int
    args: Mapping[str, Any]
    batch_size: int
    # Whether each batch continues the text of the one before.
    carry_state: bool
