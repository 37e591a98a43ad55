"""Sees which batches one call of Keras' `train_function` trains on, where Python hands them over."""

from __future__ import annotations

from time import perf_counter
from typing import Any, Iterator  # noqa: UP035

from trainmark.train.hooks.keras_fit.batches import Array, arrays_in


class Feed:
    """What one call of `train_function` was fed. This class watches a list of batches, or an iterator."""

    def __init__(self) -> None:
        # Each batch has a list of arrays for each replica in this process.
        self.batches: list[list[list[Array]]] = []
        # The time that the call waited for them. None where that cannot be told from the computation.
        self.seconds: float | None = 0.0

    def open(self, data: Any) -> Any:
        """Return what to pass to `train_function` in the place of `data`."""
        if not isinstance(data, list):
            return self._fetch_from(data)
        self.batches += [[arrays_in(batch)] for batch in data]
        return data

    def close(self) -> None:
        """Complete `batches`, once the call has ended."""

    def add_wait(self, since: float) -> None:
        self.seconds = (self.seconds or 0.0) + perf_counter() - since

    def _fetch_from(self, iterator: Iterator[object]) -> Iterator[object]:
        since = perf_counter()
        for batch in iterator:
            self.add_wait(since)
            self.batches.append([arrays_in(batch)])
            yield batch
            since = perf_counter()
