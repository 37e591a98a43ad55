"""What a fault costs: DDP training with the bad host or link, against the same on two good hosts."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from trainmark.analysis.nodes.attempts import attempt_of, not_measured
from trainmark.analysis.nodes.peers import Peers
from trainmark.analysis.nodes.retest import pooled_noise
from trainmark.analysis.stats.intervals import LogDifference
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import HEALTH, Acceptance, Cost, Finding, Trial, Verdict, Work

_MOST_FAULTS = 3
# A small fleet's acceptance is short, and more repeats would be much of its time.
_REPEATS_AMONG_FEW, _REPEATS_AMONG_MANY = 2, 4


class _Comparison(NamedTuple):
    peers: Peers
    with_fault: tuple[str, ...]
    reference: tuple[str, ...]


def costs_of(judged: Acceptance, kinds: Sequence[Peers], number: int) -> tuple[list[Cost], list[Trial]]:
    """Return the cost of each fault, and the runs that these still need, as the round with that `number`."""
    costs, trials = [], []
    for hosts, plan in _plans(judged, kinds):
        if isinstance(plan, Diagnostic):
            costs.append(Cost(hosts, reason=plan))
            continue
        costs.append(cost := _measured(hosts, plan))
        if NodeMessage.ACCEPTANCE_UNFINISHED.matches(cost.reason):
            repeats = range(1, 1 + (_REPEATS_AMONG_MANY if plan.peers.are_many else _REPEATS_AMONG_FEW))
            trials += [Trial(number, Work.COST, pair, repeat) for repeat in repeats for pair in plan[1:]]
    return costs, list(dict.fromkeys(trials))


def _plans(
    judged: Acceptance, kinds: Sequence[Peers]
) -> Iterator[tuple[tuple[str, ...], _Comparison | Diagnostic]]:
    """Yield each fault with its comparison, or with the reason why it has none."""
    faults: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for finding in (*judged.rows, *judged.bad_links):
        if finding.verdict is Verdict.BAD:
            faults[finding.hosts].append(finding)
    doubtful = {row.host for row in judged.rows if row.verdict is not Verdict.OK}
    good = [
        link.hosts for link in judged.links if link.verdict is Verdict.OK and doubtful.isdisjoint(link.hosts)
    ]
    peers_of = {name: peers for peers in kinds for name in peers.names}
    # For each kind, the first of its good pairs.
    references = {id(peers_of[a]): (a, b) for a, b in reversed(good) if peers_of[a] is peers_of[b]}
    measured = 0
    for hosts in _by_interest(faults):
        if not all(map(_still_trains, faults[hosts])):
            yield hosts, NodeMessage.COST_OF_NO_TRAINING()
        elif not (reference := references.get(id(peers := peers_of[hosts[0]]))):
            yield hosts, NodeMessage.COST_NEEDS_GOOD_HOSTS()
        elif measured == _MOST_FAULTS:
            yield hosts, NodeMessage.COST_OF_THE_WORST_ONLY(faults=measured)
        else:
            measured += 1
            yield hosts, _Comparison(peers, peers.in_order(*(hosts + reference)[:2]), reference)


def _still_trains(finding: Finding) -> bool:
    slow = (NodeMessage.SLOWER_THAN_PEERS, NodeMessage.FAR_BELOW_ITS_CARD)
    return finding.probe == HEALTH or any(message.matches(finding.reason) for message in slow)


def _by_interest(faults: Mapping[tuple[str, ...], list[Finding]]) -> list[tuple[str, ...]]:
    """Put the worst fault of each probe first, then the second worst of each."""

    def ratio(finding: Finding) -> float:
        return finding.value / finding.median if finding.value and finding.median else 1

    seen: Counter[str] = Counter()
    places = {}
    for finding in sorted((min(own, key=ratio) for own in faults.values()), key=ratio):
        seen[finding.probe] += 1
        places[finding.hosts] = seen[finding.probe]
    return sorted(places, key=places.__getitem__)


def _measured(hosts: tuple[str, ...], plan: _Comparison) -> Cost:
    readings, sides = plan.peers.readings[Work.COST], []
    # Both sides come from one round, so that they took turns.
    number = max((each.trial.round for each in readings if each.trial.hosts == plan.with_fault), default=0)
    for pair in (plan.with_fault, plan.reference):
        own = (each for each in readings if each.trial.hosts == pair and each.trial.round == number)
        attempts = [attempt_of(each, str(Work.COST)) for each in own]
        sides.append([each.value for each in attempts if each.value is not None])
        if len(sides[-1]) < 2:
            return Cost(hosts, reason=not_measured(attempts))
    (noise, freedom), (value, reference) = pooled_noise(sides), map(statistics.fmean, sides)
    error = noise * math.sqrt(sum(1 / len(side) for side in sides))
    low, high = LogDifference(value - reference, error, freedom).interval(0.95)
    loss = 1 - math.exp(value - reference)
    return Cost(hosts, loss, (1 - high, 1 - low), math.exp(value), math.exp(reference))
