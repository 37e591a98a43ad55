"""Judges the links, and tells a host whose every link is bad from one bad link between two good hosts."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from trainmark.analysis.nodes import survey
from trainmark.analysis.nodes.attempts import Attempt, attempt_of, failure_note, first_fault, not_measured
from trainmark.analysis.nodes.peers import Peers
from trainmark.analysis.nodes.retest import (
    ALLOWED_SHORTFALL,
    Controls,
    Stage,
    Suspect,
    is_open,
    noise_note,
    pooled_noise,
    retest,
    unfinished,
    with_fresh_figures,
    with_note,
)
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.nodes import SURVEY_ROUND, Finding, Trial, Verdict, Work

Pair = tuple[str, ...]
_LINK = str(Work.LINK)
# If half of the hosts are bad, seven in sixteen still have a good partner among their three.
_SHARE_WITH_A_GOOD_LINK = 0.35


class Links:
    """The links among peers. A link is as slow as its slower end, so a host's best link speaks for it."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._attempts: dict[Pair, list[Attempt]] = defaultdict(list)
        self._pairs_of: dict[str, list[Pair]] = {name: [] for name in peers.names}
        for reading in peers.readings[Work.LINK]:
            self._attempts[peers.in_order(*reading.trial.hosts)].append(attempt_of(reading, _LINK))
        for pair in self._attempts:
            for name in pair:
                self._pairs_of[name].append(pair)
        surveyed = {pair: own for pair, own in self._attempts.items() if own[0].round == SURVEY_ROUND}
        self._round = survey.survey_round(surveyed.values())
        firsts = {pair: survey.first_value(own, self._round) for pair, own in surveyed.items()}
        self._first = {pair: -math.inf if value is None else value for pair, value in firsts.items()}
        self._suspects: set[str] = set()
        self._typical: list[Pair] = []
        self._slow: set[Pair] = set()
        if values := [value for value in firsts.values() if value is not None]:
            self._pick_suspects(values)

    @property
    def suspects(self) -> int:
        return len(self._suspects) + sum(self._suspects.isdisjoint(pair) for pair in self._slow)

    def _pick_suspects(self, values: list[float]) -> None:
        best = {name: max(self._surveyed(name).values(), default=-math.inf) for name in self._peers.names}
        working = [value for value in best.values() if value > -math.inf]
        bar = survey.Bar(
            survey.level_of(working, _SHARE_WITH_A_GOOD_LINK), self._noise(values), self._peers.are_many
        )
        self._suspects = {name for name, value in best.items() if value < bar.least}
        passed = {pair: value for pair, value in self._first.items() if self._suspects.isdisjoint(pair)}
        level = statistics.median_high(value for value in passed.values() if value > -math.inf)
        self._bar = bar._replace(level=level)
        self._slow = {pair for pair, value in self._first.items() if value < self._bar.least}
        typical = [pair for pair, value in passed.items() if self._bar.is_typical(value)]
        # A slow host may have had one lucky run. It must not pass for a good host with two bad links.
        ends = Counter(name for pair in self._slow if pair in passed for name in pair)
        twice = {name for name, links in ends.items() if links > 1}
        self._typical = [pair for pair in typical if twice.isdisjoint(pair)]
        if self._typical:
            self._suspects |= twice
        else:
            self._typical = typical

    def _noise(self, values: list[float]) -> float:
        if len(values) < 3:
            return 0
        if self._peers.are_many:
            return survey.spread_of(values)
        # Among a few hosts, a slow one has so many of the links that it would pass for noise.
        splits = (
            [self._values(own), self._values(self._first.keys() - own)] for own in self._pairs_of.values()
        )
        return min(survey.spread_of(values), *(pooled_noise(split)[0] for split in splits))

    def _values(self, pairs: Iterable[Pair]) -> list[float]:
        """Return what the survey has measured of these pairs."""
        return sorted(self._first[pair] for pair in pairs if self._first.get(pair, -math.inf) > -math.inf)

    def _surveyed(self, name: str) -> dict[Pair, float]:
        return {pair: self._first[pair] for pair in self._pairs_of[name] if pair in self._first}

    def _fresh(self, pair: Pair) -> list[Attempt]:
        return [each for each in self._attempts[pair] if each.round > self._round]

    def _with_passed(self, suspect: str) -> list[Pair]:
        """Return a suspect's pairs with the hosts that passed, for which only it can be blamed."""
        return [pair for pair in self._pairs_of[suspect] if len(self._suspects.intersection(pair)) == 1]

    def _as_suspect(self, name: str) -> Suspect:
        """Leave out the links that were slow before, if it has others, since they may be bad themselves."""
        pairs = [pair for pair in self._with_passed(name) if self._fresh(pair)]
        pairs = [pair for pair in pairs if pair not in self._slow] or pairs
        fresh = sorted((each for pair in pairs for each in self._fresh(pair)), key=lambda each: each.round)
        return Suspect((name,), _LINK, fresh, self._bar)

    def judge(self, stage: Stage) -> tuple[list[Finding], list[Finding]]:
        """Return a row for each host, and one for each link."""
        if not self._typical:
            return self._without_any_value(stage)
        suspects = {name: self._as_suspect(name) for name in self._peers.in_order(*self._suspects)}
        fresh = [each.fresh for each in suspects.values()]
        fresh += [self._fresh(pair) for pair in sorted(self._slow) if self._suspects.isdisjoint(pair)]
        of_controls = (each for pair in self._typical for each in self._fresh(pair))
        earlier = [self._values(self._typical), *(self._values(self._with_passed(name)) for name in suspects)]
        controls = Controls(of_controls, fresh, earlier)
        retested = {name: retest(suspect, controls, stage) for name, suspect in suspects.items()}
        # Among a few hosts, a bad one has half of the links.
        bad = {name for name, row in retested.items() if row.verdict is Verdict.BAD}
        median = self._median_of(filter(bad.isdisjoint, self._first))
        links = {pair: self._link(pair, median, retested, controls, stage) for pair in self._attempts}
        for reading in self._peers.readings[Work.LINK]:
            pair = self._peers.in_order(*reading.trial.hosts)
            if (fault := first_fault(reading)) and links[pair].verdict is Verdict.OK:
                reason = NodeMessage.FAULT_SEEN_ONCE(runs=len(self._attempts[pair]), cause=fault.cause)
                links[pair] = replace(links[pair], verdict=Verdict.UNKNOWN, reason=reason)
        return self._rows(retested, links), list(links.values())

    def _median_of(self, pairs: Iterable[Pair]) -> float | None:
        """Return the median speed of these pairs in the survey."""
        return statistics.median(map(math.exp, values)) if (values := self._values(pairs)) else None

    def _link(
        self, pair: Pair, median: float | None, retested: dict[str, Finding], controls: Controls, stage: Stage
    ) -> Finding:
        attempts, fresh = self._attempts[pair], self._fresh(pair)
        link = Finding(pair, _LINK, Verdict.OK, reason=failure_note(attempts))
        if value := self._median_of([pair]):
            link = replace(link, value=value, median=median)
        else:
            link = with_fresh_figures(link, fresh, controls)
        ends = [retested[name] for name in pair if name in retested]
        if bad := [end.host for end in ends if end.verdict is Verdict.BAD]:
            return replace(link, verdict=Verdict.BAD, reason=NodeMessage.LINK_OF_A_BAD_HOST(hosts=bad))
        if unsure := next((end for end in ends if end.verdict is Verdict.UNKNOWN), None):
            return replace(link, verdict=Verdict.UNKNOWN, reason=unsure.reason)
        # An end that is a little slow, and has passed, explains that much of a slow link.
        explained = min([0, *(math.log(end.value / end.median) for end in ends if end.value and end.median)])
        if link.value and self._first.get(pair, math.inf) >= self._bar.least + explained:
            return link
        suspect = Suspect(pair, _LINK, fresh, self._bar, attempts[: len(attempts) - len(fresh)])
        return _unless_slow_by_an_end(retest(suspect, controls, stage), ends)

    def _rows(self, retested: dict[str, Finding], links: dict[Pair, Finding]) -> list[Finding]:
        """A host that was no suspect has the survey's median of those of its links that passed."""
        passed = {pair for pair, link in links.items() if link.verdict is Verdict.OK}
        values = {
            name: self._median_of(passed.intersection(own)) or self._median_of(own)
            for name, own in self._pairs_of.items()
        }
        median = statistics.median(filter(None, values.values()))
        rows = [
            _naming_bad_links(
                retested.get(name) or Finding((name,), _LINK, Verdict.OK, values[name], median),
                [links[pair] for pair in own],
            )
            for name, own in self._pairs_of.items()
        ]
        if len(self._values(self._first)) == 1:
            return with_note(rows, NodeMessage.NO_PEER_TO_COMPARE())
        runs = (each for pair in sorted(passed) for each in self._attempts[pair])
        return with_note(rows, noise_note(self._bar, runs))

    def _without_any_value(self, stage: Stage) -> tuple[list[Finding], list[Finding]]:
        """Without one link that works, nothing tells which end of a failed one is to blame."""

        def unknown(hosts: Pair, pairs: list[Pair]) -> Finding:
            reason = not_measured([each for pair in pairs for each in self._attempts[pair]])
            finding = Finding(hosts, _LINK, Verdict.UNKNOWN, reason=reason)
            return unfinished(finding) if stage.round <= self._round else finding

        rows = [unknown((name,), pairs) for name, pairs in self._pairs_of.items()]
        return rows, [unknown(pair, [pair]) for pair in self._attempts]

    def next_trials(self, rows: Sequence[Finding], links: Sequence[Finding], stage: Stage) -> Iterator[Trial]:
        """Pair each open suspect with a host that passed, and run good pairs beside them."""
        if stage.round == self._round:
            yield from survey.survey_trials(self._peers, Work.LINK, stage.round)
            return
        hosts = [row.host for row in rows if is_open(row)]
        waiting = set(hosts)
        pairs = [link.hosts for link in links if is_open(link) and waiting.isdisjoint(link.hosts)]
        if not (self._typical and (hosts or pairs)):
            return
        good = self._peers.in_order(*{name for pair in self._typical for name in pair})
        for repeat in range(1, stage.repeats + 1):
            turn, busy = stage.turn(repeat), {name for pair in pairs for name in pair}
            partners = survey.in_turn([name for name in good if name not in busy] or good, len(hosts), turn)
            due = [
                self._with_partner(name, partners[n % len(partners)], good) for n, name in enumerate(hosts)
            ]
            busy.update(name for pair in due for name in pair)
            idle = [pair for pair in self._typical if busy.isdisjoint(pair)] or self._typical
            due += pairs + survey.in_turn(idle, self._peers.controls, turn)
            yield from (Trial(stage.round, Work.LINK, pair, repeat) for pair in due)

    def _with_partner(self, suspect: str, in_turn: str, good: Sequence[str]) -> Pair:
        """Pair a suspect with the host whose turn it is, or the next one whose link to it was not slow."""
        start = good.index(in_turn)
        pairs = (self._peers.in_order(suspect, name) for name in chain(good[start:], good[:start]))
        return next(
            (pair for pair in pairs if pair not in self._slow), self._peers.in_order(suspect, in_turn)
        )


def _naming_bad_links(row: Finding, own: Sequence[Finding]) -> Finding:
    bad = (link for link in own if link.verdict is Verdict.BAD)
    alone = (link for link in bad if not NodeMessage.LINK_OF_A_BAD_HOST.matches(link.reason))
    others = [other for link in alone for other in link.hosts if other != row.host]
    if others and row.verdict is Verdict.OK:
        return replace(row, reason=NodeMessage.ONE_LINK_IS_BAD(hosts=others))
    return row


def _unless_slow_by_an_end(link: Finding, ends: Sequence[Finding]) -> Finding:
    """A link is not to blame for the shortfall of an end that passed only for want of proof."""
    if not (NodeMessage.SLOWER_THAN_PEERS.matches(link.reason) and link.ratio_interval):
        return link
    for end in ends:
        if end.reason and NodeMessage.SHORTFALL_NOT_CONFIRMED.matches(end.reason):
            of_the_end = 1 - end.reason.fields["shortfall"]
            if link.ratio_interval[1] > (1 - ALLOWED_SHORTFALL) * of_the_end:
                return replace(link, verdict=Verdict.OK, reason=end.reason)
    return link
