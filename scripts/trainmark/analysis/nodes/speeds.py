"""Judges the speeds that a host has on its own: those of its probes, and of its training run."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from trainmark.analysis.nodes import survey
from trainmark.analysis.nodes.attempts import Attempt, attempt_of, failure_note, not_measured
from trainmark.analysis.nodes.peers import Peers
from trainmark.analysis.nodes.retest import (
    Controls,
    Stage,
    Suspect,
    is_open,
    keeps_failing,
    noise_note,
    retest,
    unfinished,
    with_note,
)
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.nodes import Finding, Trial, Verdict, Work


class Speed:
    """One speed of all peers. `pick_suspects` comes before anything is asked of it."""

    def __init__(self, peers: Peers, work: Work, probe: str) -> None:
        self.work, self.probe, self._peers = work, probe, peers
        self._attempts: dict[str, list[Attempt]] = {name: [] for name in peers.names}
        for reading in peers.readings[work]:
            if reading.trial.probes is None or probe in reading.trial.probes:
                self._attempts[reading.trial.hosts[0]].append(attempt_of(reading, probe))
        self.survey_round = survey.survey_round(self._attempts.values())
        firsts = {name: survey.first_value(own, self.survey_round) for name, own in self._attempts.items()}
        self._first = {name: value for name, value in firsts.items() if value is not None}
        self.spread = survey.spread_of(list(self._first.values()))
        own = self._attempts[peers.names[0]]
        self._twice = [
            each.value for each in own if each.round == self.survey_round and each.value is not None
        ]
        self.suspects: dict[str, Suspect] = {}
        # Those that passed, without any that is unusually fast.
        self.typical: list[str] = []

    @property
    def repeat_noise(self) -> float | None:
        return statistics.stdev(self._twice) if len(self._twice) > 1 else None

    def pick_suspects(self, noise: float) -> None:
        if not self._first:
            return
        bar = survey.Bar(survey.level_of(self._first.values(), 0.5), noise, self._peers.are_many)
        self._bar = bar
        self.typical = [name for name, value in self._first.items() if bar.is_typical(value)]
        for host in self._peers.hosts:
            value, floor = self._first.get(host.name, -math.inf), host.floors.get(self.probe, 0)
            if (lags := value < bar.least) or math.exp(value) < floor:
                earlier = [each for each in self._attempts[host.name] if each.round <= self.survey_round]
                fresh = self._fresh(host.name)
                self.suspects[host.name] = Suspect(
                    (host.name,), self.probe, fresh, bar if lags else None, earlier, floor
                )

    def rows(self, stage: Stage) -> list[Finding]:
        if not self._first:
            return [self._without_any_value(name, stage) for name in self._peers.names]
        rows = list(self._judged(stage))
        if len(self._first) == 1:
            return with_note(rows, NodeMessage.NO_PEER_TO_COMPARE())
        passed = (each for row in rows if row.verdict is Verdict.OK for each in self._attempts[row.host])
        return with_note(rows, noise_note(self._bar, passed))

    def _judged(self, stage: Stage) -> Iterator[Finding]:
        of_controls = (each for name in self.typical for each in self._fresh(name))
        controls = Controls(of_controls, (each.fresh for each in self.suspects.values()), [self._twice])
        median = statistics.median(map(math.exp, self._first.values()))
        for name, attempts in self._attempts.items():
            if name in self.suspects:
                yield retest(self.suspects[name], controls, stage)
                continue
            failing = keeps_failing(attempts, stage)
            verdict, reason = Verdict.BAD if failing else Verdict.OK, failing or failure_note(attempts)
            value = math.exp(self._first[name])
            yield Finding((name,), self.probe, verdict, value, median, reason=reason)

    @property
    def suspicions(self) -> set[tuple[str, str]]:
        """Name each suspicion. A run that failed raises only one, though it gave none of its speeds."""
        return {(name, self.probe if name in self._first else self.work) for name in self.suspects}

    def has_value_of(self, name: str) -> bool:
        return any(each.value is not None for each in self._attempts[name])

    def _fresh(self, name: str) -> list[Attempt]:
        return [each for each in self._attempts[name] if each.round > self.survey_round]

    def _without_any_value(self, name: str, stage: Stage) -> Finding:
        """What fails on every host is more likely a fault of the installation than of them all."""
        row = Finding((name,), self.probe, Verdict.UNKNOWN, reason=not_measured(self._attempts[name]))
        return unfinished(row) if stage.round <= self.survey_round else row


def speeds_of(peers: Peers) -> list[Speed]:
    """Return each speed of these peers, with its suspects."""
    probes = dict.fromkeys(name for reading in peers.readings[Work.PROBES] for name in reading.values)
    speeds = [Speed(peers, Work.PROBES, probe) for probe in probes or [str(Work.PROBES)]]
    speeds.append(Speed(peers, Work.TRAINING, str(Work.TRAINING)))
    for speed in speeds:
        speed.pick_suspects(speed.spread if peers.are_many else _noise_among_few(speed, speeds))
    return speeds


def _noise_among_few(speed: Speed, speeds: Sequence[Speed]) -> float:
    """Take for noise only what both the spread of the hosts and the repeat of one host show.

    Each of these comes from very few runs, so it leans on the same figure of the other speeds.
    """
    repeats = [noise for each in speeds if (noise := each.repeat_noise) is not None]
    of_hosts = max(speed.spread, statistics.median_low(each.spread for each in speeds))
    of_repeats = max(speed.repeat_noise or 0, statistics.median(repeats) if repeats else 0)
    return min(of_hosts, of_repeats, 2 * max(speed.spread, speed.repeat_noise or 0))


def next_trials(
    peers: Peers, work: Work, speeds: Sequence[Speed], rows: Sequence[Finding], stage: Stage
) -> Iterator[Trial]:
    """Yield the runs of one work for the open rows. All run the same probes, to meet the same load."""
    speeds = [speed for speed in speeds if speed.work is work]
    if any(speed.survey_round == stage.round for speed in speeds):
        yield from survey.survey_trials(peers, work, stage.round)
        return
    suspects: dict[str, list[str]] = defaultdict(list)
    for row in filter(is_open, rows):
        suspects[row.probe].append(row.host)
    due = [speed for speed in speeds if suspects[speed.probe]]
    # A host whose run has failed still owes its bits and its health.
    owes_all = any(not speed.has_value_of(name) for speed in due for name in suspects[speed.probe])
    probes = None if owes_all or work is not Work.PROBES else tuple(speed.probe for speed in due)
    bad = {row.host for row in rows if row.verdict is Verdict.BAD}
    for repeat in range(1, stage.repeats + 1):
        running = {name for speed in due for name in suspects[speed.probe]}
        for speed in due:
            typical = [name for name in speed.typical if name not in bad] or speed.typical
            idle = [name for name in typical if name not in running]
            lacking = peers.controls - (len(typical) - len(idle))
            running.update(survey.in_turn(idle, lacking, stage.turn(repeat)))
        yield from (Trial(stage.round, work, (name,), repeat, probes) for name in peers.in_order(*running))
