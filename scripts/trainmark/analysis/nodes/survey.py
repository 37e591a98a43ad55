"""The first round, which measures everything once, and how suspects are picked from it.

All values are logarithms of speeds. The survey only picks: no host is named on its evidence.
"""

import itertools
import math
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from trainmark.analysis.nodes.attempts import Attempt
from trainmark.analysis.nodes.peers import Peers
from trainmark.schema.nodes import SURVEY_ROUND, Trial, Work

T = TypeVar("T")
# A little less than the shortfall that makes a host bad, so that one which is just beyond it gets its retest.
LEAST_SUSPICIOUS = 0.04
# However noisy the runs are, half of the peers' speed earns a retest.
_ALWAYS_SUSPICIOUS = math.log(2)
# More values would hardly sharpen their spread, whose cost grows with the square of their number.
_VALUES_FOR_A_SPREAD = 128


class Bar(NamedTuple):
    """The speed of a typical sound host, and how far below it a value must be to earn a retest."""

    level: float
    noise: float
    among_many: bool

    def at_noise(self, noise: float) -> float:
        return min(_ALWAYS_SUSPICIOUS, max(LEAST_SUSPICIOUS, noise * (1 if self.among_many else 2)))

    @property
    def suspicious(self) -> float:
        return self.at_noise(self.noise)

    @property
    def least(self) -> float:
        return self.level - self.suspicious

    def is_typical(self, value: float) -> bool:
        return abs(value - self.level) <= self.suspicious


def survey_trials(peers: Peers, work: Work, number: int = SURVEY_ROUND) -> Iterator[Trial]:
    """Yield the trials of one work for all peers, as the round with that `number`."""
    if work is Work.LINK:
        yield from (Trial(number, work, pair) for pair in _pairs(peers))
        return
    yield from (Trial(number, work, (name,)) for name in peers.names)
    if work is Work.PROBES and not peers.are_many:
        # The spread of a few hosts may be noise or a fault. Only a second run of one tells which.
        yield Trial(number, work, (peers.names[0],), repeat=2)


def _pairs(peers: Peers) -> list[tuple[str, ...]]:
    """Pair each host with up to three that are near it, in three sets of disjoint pairs.

    Four hosts thus get all their six links. With fewer, two bad hosts could slow down every link alike.
    """
    names, count = peers.names, len(peers.names)
    places = [(n, n + 1) for n in (*range(0, count, 2), *range(1, count, 2))]
    places += [(n, n + 2) for n in range(count - 2) if n % 4 < 2]
    return list(
        dict.fromkeys(peers.in_order(names[a], names[b % count]) for a, b in places if a != b % count)
    )


def survey_round(attempts: Collection[Sequence[Attempt]]) -> int:
    """Return the round whose values are compared. A survey that mostly failed is run a second time."""
    values = sum(first_value(own, SURVEY_ROUND) is not None for own in attempts)
    return SURVEY_ROUND if 2 * values > len(attempts) else SURVEY_ROUND + 1


def first_value(attempts: Sequence[Attempt], number: int) -> float | None:
    return next((each.value for each in attempts if each.round == number and each.value is not None), None)


def level_of(values: Collection[float], share: float) -> float:
    """Return the speed of a typical sound host, given that more than this share of the values is sound."""
    best_first = sorted(values, reverse=True)
    rough = best_first[int(share * (len(values) - 1))]
    return statistics.median_low([value for value in values if value >= rough - LEAST_SUSPICIOUS])


def spread_of(values: Sequence[float]) -> float:
    """Estimate a standard deviation by the smaller gaps between values, which bad hosts leave alone."""
    sample = values[:: math.ceil(len(values) / _VALUES_FOR_A_SPREAD) or 1]
    gaps = sorted(abs(a - b) for a, b in itertools.combinations(sample, 2))
    if not gaps:
        return 0.0
    rank = max(1, round((len(gaps) + 1) / 4))
    return gaps[rank - 1] / statistics.NormalDist(0, math.sqrt(2)).inv_cdf((1 + rank / (len(gaps) + 1)) / 2)


def in_turn(choices: Sequence[T], count: int, turn: int) -> list[T]:
    """Return up to `count` of the choices, from all over the fleet, and others at each turn."""
    count = min(count, len(choices))
    return [choices[(turn + n * len(choices) // count) % len(choices)] for n in range(count)]
