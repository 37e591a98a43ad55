"""The clock that `--budget` is measured on. It stands still while another workflow has the machine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Clock:
    def __init__(self) -> None:
        self._behind = 0.0
        self._stands_at: float | None = None

    def now(self) -> float:
        return time.monotonic() - self._behind if (stands_at := self._stands_at) is None else stands_at

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stands_at = stands_at = self.now()
        try:
            yield
        finally:
            self._behind, self._stands_at = time.monotonic() - stands_at, None


budget_clock = _Clock()
