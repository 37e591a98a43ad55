"""Ratios between cells that took turns. What the machine did to both in one repeat cancels."""

import heapq
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from trainmark.analysis.stats.intervals import LogDifference, with_welch_error

# For each cell, its value in each session in which it took turns.
Sessions = Mapping[str, Mapping[str, float]]
# Stands for the degrees of freedom of a single repeat, which makes such a link the last choice.
_SINGLE = 0.01


class PairedRatio(NamedTuple):
    # It has no degrees of freedom if one link rests on a single repeat.
    difference: LogDifference
    # The repeats of its weakest link.
    n: int


def paired_ratio(sessions: Sessions, cell: str, reference: str) -> PairedRatio | None:
    """Estimate the ratio of two cells from the sessions that they shared.

    Two that have not met are linked through their partners. Return None if nothing links them.
    """
    if not (chain := _best_chain(sessions, cell, reference)):
        return None
    links = [
        [math.log(value / sessions[b][name]) for name, value in sessions[a].items() if name in sessions[b]]
        for a, b in pairwise(chain)
    ]
    centre, n = sum(map(statistics.fmean, links)), min(map(len, links))
    if n < 2:
        return PairedRatio(LogDifference(centre, 0.0, 0.0), n)
    return PairedRatio(with_welch_error(centre, links, n - 1), n)


def _best_chain(sessions: Sessions, start: str, end: str) -> list[str]:
    """Link two cells through the shared partners that have the most repeats.

    Choosing them by the least spread would make the interval too narrow.
    """
    present = defaultdict(list)
    for cell, values in sessions.items():
        for name in values:
            present[name].append(cell)
    frontier, visited = [(0.0, [start])], set()
    while frontier:
        cost, chain = heapq.heappop(frontier)
        if chain[-1] == end:
            return chain if len(chain) > 1 else []
        if chain[-1] not in visited:
            visited.add(chain[-1])
            for other, shared in Counter(c for name in sessions[chain[-1]] for c in present[name]).items():
                heapq.heappush(frontier, (cost + 1 / max(shared - 1, _SINGLE), [*chain, other]))
    return []
