"""Decides the next round of an acceptance, or its verdicts, from the readings so far and nothing else.

A survey picks suspects, retests judge them, and a last round measures what the faults cost.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from trainmark.analysis.nodes.cost import costs_of
from trainmark.analysis.nodes.faults import fault_rows
from trainmark.analysis.nodes.links import Links
from trainmark.analysis.nodes.peers import Peers, by_kind, unfit_hosts, unless_set_apart_by_libraries
from trainmark.analysis.nodes.retest import Stage, is_open, unfinished
from trainmark.analysis.nodes.speeds import next_trials, speeds_of
from trainmark.analysis.nodes.survey import survey_trials
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.nodes import SURVEY_ROUND, Acceptance, Finding, Host, Reading, Trial, Verdict, Work

_WORKS = list(Work)


def decide(hosts: Sequence[Host], readings: Sequence[Reading]) -> Acceptance:
    """Return the trials that are due, and the verdicts so far. The readings may come in any order.

    Only whole rounds are judged, since a suspect's runs mean nothing without those of its controls.
    """
    readings = sorted(readings, key=lambda reading: _identity(reading.trial))
    last = readings[-1].trial.round if readings else SURVEY_ROUND
    before = _before_round(last, hosts, [reading for reading in readings if reading.trial.round < last])
    done = {_identity(reading.trial) for reading in readings}
    if due := tuple(trial for trial in before.trials if _identity(trial) not in done):
        return replace(before, trials=due, rounds=last if readings else 0)
    return replace(_before_round(last + 1, hosts, readings), rounds=last if readings else 0)


def _identity(trial: Trial) -> tuple[int, Work, int, tuple[str, ...]]:
    return trial.round, trial.work, trial.repeat, trial.hosts


def _before_round(number: int, hosts: Sequence[Host], readings: Sequence[Reading]) -> Acceptance:
    rows = list(unfit_hosts(hosts))
    unfit = {row.host for row in rows}
    fit = [host for host in hosts if host.name not in unfit]
    kinds = by_kind(fit, readings)
    # The hosts whose links are compared with each other, and those of them that get their row from it.
    linked = [(peers, peers.names) for peers in kinds if len(peers.hosts) > 1]
    for peers in kinds:
        if len(peers.hosts) == 1 and (pair := _with_a_stranger(peers.hosts[0], fit)):
            linked.append((pair.take(readings), peers.names))
        elif len(peers.hosts) == 1 and len(kinds) > 1:
            reason = NodeMessage.NO_HOST_TO_LINK_WITH(gpus=peers.hosts[0].kind.gpus)
            rows.append(Finding((peers.names[0],), str(Work.LINK), Verdict.UNKNOWN, reason=reason))
    found = _survey(kinds, linked) if number == SURVEY_ROUND else _retests(number, kinds, linked)
    places = {host.name: place for place, host in enumerate(hosts)}
    rows = sorted(
        [*unless_set_apart_by_libraries(found.rows, kinds), *rows], key=lambda row: places[row.host]
    )
    links = sorted(
        {link.hosts: link for link in found.links}.values(),
        key=lambda link: [places[name] for name in link.hosts],
    )
    judged = Acceptance(_in_order(found.trials), tuple(rows), tuple(links))
    if judged.trials:
        return replace(judged, suspects=found.suspects)
    costs, trials = costs_of(judged, kinds, number)
    return replace(judged, trials=_in_order(trials), costs=tuple(costs))


def _with_a_stranger(host: Host, fleet: Sequence[Host]) -> Peers | None:
    """Pair the only host of a kind with one of another, which shows at least that its link works."""
    alike = [each for each in fleet if each.kind.gpus == host.kind.gpus]
    first = min(alike.index(host), len(alike) - 2)
    return Peers(alike[first : first + 2]) if len(alike) > 1 else None


def _survey(kinds: Sequence[Peers], linked: Sequence[tuple[Peers, list[str]]]) -> Acceptance:
    works = [(peers, peers.names, work) for work in (Work.PROBES, Work.TRAINING) for peers in kinds]
    works += [(peers, names, Work.LINK) for peers, names in linked]
    trials = (trial for peers, _, work in works for trial in survey_trials(peers, work))
    rows = (Finding((name,), str(work), Verdict.UNKNOWN) for _, names, work in works for name in names)
    return Acceptance(tuple(trials), tuple(map(unfinished, rows)))


def _retests(number: int, kinds: Sequence[Peers], linked: Sequence[tuple[Peers, list[str]]]) -> Acceptance:
    speeds, meshes = [speeds_of(peers) for peers in kinds], [Links(peers) for peers, _ in linked]
    suspects = len({each for own in speeds for speed in own for each in speed.suspicions})
    stage = Stage(number, max(1, suspects + sum(mesh.suspects for mesh in meshes)))
    trials: list[Trial] = []
    rows: list[Finding] = []
    links: list[Finding] = []
    for peers, own in zip(kinds, speeds, strict=True):
        of_speeds = [row for speed in own for row in speed.rows(stage)]
        of_faults = list(fault_rows(peers, stage))
        for work in (Work.PROBES, Work.TRAINING):
            trials += next_trials(peers, work, own, of_speeds, stage)
        trials += _with_all_probes(of_faults, stage)
        rows += of_speeds + of_faults
    for mesh, (_, names) in zip(meshes, linked, strict=True):
        of_hosts, of_links = mesh.judge(stage)
        trials += mesh.next_trials(of_hosts, of_links, stage)
        judged = set(names)
        rows += (row for row in of_hosts if row.host in judged)
        links += of_links
    waiting = {row.host for row in rows if row.probe == Work.LINK and is_open(row)}
    again = filter(is_open, [*rows, *(link for link in links if waiting.isdisjoint(link.hosts))])
    return Acceptance(tuple(trials), tuple(rows), tuple(links), suspects=tuple(again))


def _with_all_probes(rows: Iterable[Finding], stage: Stage) -> Iterator[Trial]:
    """A fault may show only under load, so a host that had one runs all its probes again."""
    for row in filter(is_open, rows):
        yield from (Trial(stage.round, Work.PROBES, row.hosts, n + 1) for n in range(stage.repeats))


def _in_order(trials: Iterable[Trial]) -> tuple[Trial, ...]:
    """Order by work and repeat. Every other repeat goes backwards, so that drift favours no host.

    Of two trials that differ only in their probes, the later is kept.
    """
    turns: dict[tuple[int, int], list[Trial]] = {}
    for trial in {_identity(trial): trial for trial in trials}.values():
        turns.setdefault((_WORKS.index(trial.work), trial.repeat), []).append(trial)
    ordered = (turns[key] for key in sorted(turns))
    return tuple(
        trial for own in ordered for trial in own[:: -1 if (own[0].round + own[0].repeat) % 2 else 1]
    )
