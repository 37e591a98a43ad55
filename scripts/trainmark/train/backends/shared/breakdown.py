"""`profile: breakdown` splits a step into input, compute, communication and waiting.

It times the step with parts left out. After a collective all ranks look equally slow, so the phases that time
a rank have none. A backend makes the phases.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from trainmark.schema import log_lines
from trainmark.train.backends.shared.step_parts import bus_bandwidth, split_step
from trainmark.train.pacing.stopwatch import Stopwatch
from trainmark.train.trainer import Trainer

_ROUNDS = 5
_PHASE_SECONDS = 0.2
_FEWEST_STEPS = 2

# Times some steps, and returns the milliseconds per step of each process.
Phase = Callable[[], NDArray[np.float64]]


def steps_per_phase(stopwatch: Stopwatch) -> int:
    """Return how many steps a phase needs in order to last long enough to be timed."""
    seconds = stopwatch.time_steps(_FEWEST_STEPS).seconds / _FEWEST_STEPS
    return max(_FEWEST_STEPS, math.ceil(_PHASE_SECONDS / seconds))


def ms_per_step(stopwatch: Stopwatch, steps: int) -> NDArray[np.float64]:
    """Time some steps after an untimed one, and return the milliseconds per step of each process."""
    stopwatch.time_steps(1)
    stopwatch.time_steps(steps)
    return stopwatch.stepper.gather(1000 * stopwatch.own_seconds / steps)[:, 0]


def measure(trainer: Trainer, phases: dict[str, Phase], gradient_bytes: int) -> None:
    """Time the phases, and print the parts of a step.

    The phases are `whole` and `alone`; `constant` on real data; and `all-reduce` on several workers.
    """
    # Interleaved, so that drift of the machine favours no phase.
    rounds = [{name: phase() for name, phase in phases.items()} for _ in range(_ROUNDS)]
    parts = split_step(rounds)
    trainer.log_once(log_lines.BREAKDOWN(**vars(parts)))
    trainer.log_once("Before the collective: " + ", ".join(f"{ms:.4g} ms" for ms in parts.ranks))
    if parts.slowest_rank is not None:
        trainer.log_once(log_lines.SLOWEST_RANK(rank=parts.slowest_rank))
    trainer.log_once(log_lines.GRADIENT_SIZE(mebibytes=gradient_bytes / 2**20))
    if "all-reduce" in phases:
        ms = float(np.median([each["all-reduce"].max() for each in rounds]))
        bandwidth = bus_bandwidth(gradient_bytes, ms, trainer.stopwatch.stepper.size)
        trainer.log_once(log_lines.ALL_REDUCE(ms=ms, bandwidth=bandwidth))
