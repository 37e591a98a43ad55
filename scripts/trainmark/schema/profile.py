"""Where the time of a run's profiled steps went, as profile.json stores it.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

PROFILE_FILE = "profile.json"


class Phase(str, Enum):  # noqa: UP042
    """The parts of a step. The clock measures input and the time between epochs, and a profile the others."""

    INPUT = "input"
    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"
    COMMUNICATION = "communication"
    BETWEEN_EPOCHS = "between_epochs"
    OTHER = "other"

    def __str__(self) -> str:
        return self.value


class Obstacle(str, Enum):  # noqa: UP042
    """Why a run that was asked for a profile has none."""

    NO_PYTORCH = "no_pytorch"
    OWN_PROFILER = "own_profiler"
    SHORT_EPOCHS = "short_epochs"
    PROFILER_FAILED = "profiler_failed"


@dataclass
class OperatorTime:
    """What one operator took of a step in one phase, without the operators that it called."""

    name: str
    phase: Phase
    ms: float
    # For each step. The profiler's cost grows with them.
    calls: float


@dataclass
class StepProfile:
    """One rank's mean profiled step. It holds the profiler's cost, and nothing that the clock measures."""

    steps: int = 0
    # In milliseconds.
    phases: dict[Phase, float] = field(default_factory=dict)
    operators: list[OperatorTime] = field(default_factory=list)
    obstacle: Obstacle | None = None
    # What the profiler raised, if it failed.
    error: str = ""


def time_spent_waiting(profile: dict[str, Any]) -> float:
    """Order the ranks' profiles so that the slowest comes first: the others wait for it in their collectives.

    A rank with an obstacle goes before all, since it may be the slowest.
    """
    return -1.0 if profile["obstacle"] else float(profile["phases"].get(Phase.COMMUNICATION, 0.0))


def as_file(profile: dict[str, Any]) -> str:
    return json.dumps({"format_version": 1, **profile}) + "\n"
