"""The arithmetic of `profile: breakdown`: from the times of its phases to the parts of a step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# A rank is named if in every round it takes this much longer than the typical one.
_SLOWER_SHARE = 0.25
_SLOWER_MS = 2.0

# For each phase of one round, the milliseconds per step of each process.
Round = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class StepParts:
    """The parts of one step, in milliseconds."""

    input: float
    compute: float
    communication: float
    waiting: float
    # For each rank, its step without the collective.
    ranks: list[float]
    slowest_rank: int | None


def split_step(rounds: list[Round]) -> StepParts:
    ranks = np.array([_per_rank(each, "alone") for each in rounds])
    constant = np.array([_per_rank(each, "constant" if "constant" in each else "alone") for each in rounds])
    whole = float(np.median([each["whole"].max() for each in rounds]))
    typical, slowest = float(np.median(_typical(ranks))), float(np.median(ranks.max(axis=1)))
    compute = min(typical, float(np.median(_typical(constant))))
    rank = int(np.median(ranks, axis=0).argmax())
    lags = ranks[:, rank] - _typical(ranks) > np.maximum(_SLOWER_MS, _SLOWER_SHARE * _typical(ranks))
    return StepParts(
        input=typical - compute,
        compute=compute,
        communication=max(0, whole - slowest) if ranks.shape[1] > 1 else 0,
        waiting=slowest - typical,
        ranks=list(np.median(ranks, axis=0)),
        slowest_rank=rank if lags.all() else None,
    )


def bus_bandwidth(size: int, ms: float, replicas: int) -> float:
    """Return the bus bandwidth in GB/s, as nccl-tests defines it, of an all-reduce of `size` bytes."""
    return size / (ms / 1000) * 2 * (replicas - 1) / replicas / 1e9


def _typical(ranks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the lower median of each round, which of two ranks is the faster one."""
    return np.sort(ranks, axis=1)[:, (ranks.shape[1] - 1) // 2]


def _per_rank(times: Round, phase: str) -> NDArray[np.float64]:
    """Return each rank's time in a phase, also where one process holds several replicas.

    Such a process ends a step with its slowest replica. The others lead by as much as they do alone.
    """
    each = np.array([ms[0] for name, ms in times.items() if name.startswith("replica")])
    return np.maximum(times[phase] - (each.max() - each), each.min()) if len(each) else times[phase]
