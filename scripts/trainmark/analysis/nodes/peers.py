"""Sorts a fleet into kinds, whose hosts are each other's peers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import GPUS, REACHABLE, Finding, Host, Kind, Reading, Verdict, Work

# From this many peers on, their spread tells the noise, and more runs side by side take no more time.
_MANY = 16
_MOST_CONTROLS = 16


@dataclass
class Peers:
    """Hosts of one kind, with the readings that only they took part in."""

    hosts: list[Host]
    readings: dict[Work, list[Reading]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        self.names = [host.name for host in self.hosts]
        self._places = {name: place for place, name in enumerate(self.names)}

    @property
    def are_many(self) -> bool:
        return len(self.hosts) >= _MANY

    @property
    def controls(self) -> int:
        """How many hosts or pairs that passed are measured beside the suspects."""
        return min(_MOST_CONTROLS, math.ceil(len(self.hosts) / 4))

    def in_order(self, *names: str) -> tuple[str, ...]:
        return tuple(sorted(names, key=self._places.__getitem__))

    def take(self, readings: Sequence[Reading]) -> "Peers":
        for reading in readings:
            if all(name in self._places for name in reading.trial.hosts):
                self.readings[reading.trial.work].append(reading)
        return self


def unfit_hosts(hosts: Sequence[Host]) -> Iterator[Finding]:
    """Yield the hosts that are bad without any trial."""
    kinds = Counter(host.kind._replace(libraries="") for host in hosts if not host.unreachable)
    for host in hosts:
        if host.unreachable:
            yield Finding((host.name,), REACHABLE, Verdict.BAD, reason=host.unreachable)
        elif expected := _fuller_kind(host.kind._replace(libraries=""), kinds):
            reason = NodeMessage.FEWER_GPUS_THAN_PEERS(gpus=host.kind.gpus, expected=expected)
            yield Finding((host.name,), GPUS, Verdict.BAD, host.kind.gpus, expected, reason=reason)


def _fuller_kind(own: Kind, kinds: Counter[Kind]) -> int:
    """Return the GPUs that a host of this kind should have if it lacks some, or else 0.

    Nodes are built with half the GPUs of others, or with none, but not with 7 beside 8.
    """
    fuller = (
        other.gpus
        for other, hosts in kinds.items()
        if other.processor == own.processor
        and other.gpus > own.gpus
        and (other.gpu == own.gpu or not own.gpus)
        if hosts >= kinds[own] or 2 * own.gpus > other.gpus
    )
    return max(fuller, default=0)


def unless_set_apart_by_libraries(rows: Sequence[Finding], kinds: Sequence[Peers]) -> Iterator[Finding]:
    """A host that was set up unlike the others with its hardware must not pass for want of peers."""
    reasons: dict[str, Diagnostic] = {}
    for peers in kinds:
        own = peers.hosts[0].kind
        alike = (each for each in kinds if each.hosts[0].kind._replace(libraries=own.libraries) == own)
        usual = max((each for each in alike if each is not peers), key=lambda p: len(p.hosts), default=None)
        if usual and len(usual.hosts) >= len(peers.hosts):
            ours, theirs = (set(each.hosts[0].kind.libraries.split(", ")) for each in (peers, usual))
            reason = NodeMessage.OTHER_LIBRARIES(
                own=", ".join(sorted(ours - theirs or ours)),
                usual=", ".join(sorted(theirs - ours or theirs)),
                hosts=len(usual.hosts),
            )
            reasons |= dict.fromkeys(peers.names, reason)
    for row in rows:
        is_unjudged = row.host in reasons and NodeMessage.NO_PEER_TO_COMPARE.matches(row.reason)
        yield replace(row, verdict=Verdict.UNKNOWN, reason=reasons[row.host]) if is_unjudged else row


def by_kind(hosts: Sequence[Host], readings: Sequence[Reading]) -> list[Peers]:
    members: dict[Kind, list[Host]] = defaultdict(list)
    for host in hosts:
        members[host.kind].append(host)
    kind_of = {host.name: host.kind for host in hosts}
    own: dict[Kind | None, list[Reading]] = defaultdict(list)
    for reading in readings:
        own[kind_of.get(reading.trial.hosts[0])].append(reading)
    return [Peers(each).take(own[kind]) for kind, each in members.items()]
