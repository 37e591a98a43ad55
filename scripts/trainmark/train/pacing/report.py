"""What a rank's clock tells the runner of one interval.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from trainmark.train.pacing.interval import Interval
from trainmark.train.pacing.prefetching import Prefetching


@dataclass
class Report:
    interval: Interval = field(default_factory=Interval)
    durations: list[float] = field(default_factory=list)
    # NaN if the count of a step was uncertain.
    samples: float = 0.0
    tokens: float = 0.0
    # None where the wait for input cannot be seen.
    input_seconds: float | None = None
    empty_steps: int = 0
    # How many steps had inputs of each description.
    shapes: dict[str, int] = field(default_factory=dict)
    joules: dict[str, float] = field(default_factory=dict)
    # For each step that began an epoch, its index, the seconds between the two epochs, and the steps
    # of the earlier one that ran and were not counted.
    pauses: list[tuple[int, float, int]] = field(default_factory=list)
    # How much of that fell within the interval, where other ranks may have waited for it.
    paused_seconds: float = 0.0
    # The steps of an epoch as its loader states them, or 0.
    epoch_steps: int = 0
    prefetching: Prefetching = field(default_factory=Prefetching)
    restarts: bool = False
    # What the profiler found, once it needs no more steps.
    profile: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "interval": vars(self.interval)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Report:
        parts = {"interval": Interval(**data["interval"]), "prefetching": Prefetching(*data["prefetching"])}
        return cls(**{**data, **parts})
