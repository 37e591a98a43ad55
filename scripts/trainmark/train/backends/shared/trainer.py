"""The part of a `Trainer` that only asks its strategy and its feed."""

from collections.abc import Collection
from typing import Any

from trainmark.train.trainer import Trainer


class BackendTrainer(Trainer):
    # Each backend has its own classes for these.
    strategy: Any
    feed: Any

    @property
    def rank(self) -> int:
        return int(self.strategy.rank)

    @property
    def steps_per_epoch(self) -> int:
        return int(self.feed.steps_per_epoch)

    @property
    def held_out(self) -> Collection[str]:
        return list(self.feed.evaluation)

    def header_lines(self) -> list[str]:
        return list(self.strategy.header_lines())
