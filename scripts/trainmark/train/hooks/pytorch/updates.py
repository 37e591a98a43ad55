"""Decides which update ends a step, and whether backward passes add to each other's gradients."""

from __future__ import annotations

import weakref
from typing import Any

# After so many updates by others, the optimizer that ended the steps is taken to have stopped.
_MOST_UPDATES_IN_A_STEP = 128


def _nothing() -> None:
    """Stand for a weak reference to nothing."""


class Cycle:
    """A step is one round of all optimizers. It ends with the one whose first update came last."""

    def __init__(self) -> None:
        self._known: weakref.WeakSet[Any] = weakref.WeakSet()
        self._last: Any = _nothing
        self._updates: dict[int, int] = {}
        self._most_optimizers = 1
        # Whether the step that has just ended was something else than those before it.
        self.has_changed = False
        self._parameter: Any = _nothing
        self._gradient: tuple[Any, int] | None = None

    def is_new(self, optimizer: Any) -> bool:
        return optimizer not in self._known

    def ends_with(self, optimizer: Any) -> bool:
        """Note an update, and tell whether it ends the step."""
        updates = self._updates
        updates[id(optimizer)] = updates.get(id(optimizer), 0) + 1
        has_other_weights = False
        if optimizer is not self._last():
            has_stopped = self._last() is None or updates[id(optimizer)] > _MOST_UPDATES_IN_A_STEP
            if not (has_stopped or self.is_new(optimizer)):
                return False
            # A tensor has one weak reference, so a new optimizer for the same weights finds the same.
            parameter = _find_parameter(optimizer)
            has_other_weights = self._parameter is not _nothing and parameter is not self._parameter
            self._known.add(optimizer)
            self._last, self._parameter = weakref.ref(optimizer), parameter
        self.has_changed = has_other_weights or len(updates) > self._most_optimizers
        self._most_optimizers, self._updates = max(self._most_optimizers, len(updates)), {}
        self._gradient = None
        return True

    def note_gradient(self) -> None:
        """Remember the gradient that a backward pass has left in one of the weights."""
        gradient = getattr(self._parameter(), "grad", None)
        self._gradient = None if gradient is None else (weakref.ref(gradient), gradient._version)

    def is_gradient_kept(self) -> bool:
        """Tell whether nothing has cleared or changed that gradient since."""
        if not self._gradient:
            return True
        gradient, (noted, version) = getattr(self._parameter(), "grad", None), self._gradient
        return gradient is not None and gradient is noted() and gradient._version == version


def _find_parameter(optimizer: Any) -> Any:
    weights = (each for group in optimizer.param_groups for each in group["params"] if each.requires_grad)
    parameter = next(weights, None)
    return _nothing if parameter is None else weakref.ref(parameter)
