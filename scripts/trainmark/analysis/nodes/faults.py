"""Judges what is right or wrong, and has no noise: the bits of seeded work, and the GPUs' health."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from trainmark.analysis.nodes.attempts import attempt_of, not_measured
from trainmark.analysis.nodes.peers import Peers
from trainmark.analysis.nodes.retest import Stage, unfinished
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import BITS, HEALTH, Finding, Reading, Verdict, Work

# A fault that came once gets this many runs in all to come again.
_RUNS_FOR_A_RARE_FAULT = 5
# Hosts that disagree get this many runs each, in which a wrong one may differ from itself.
_RUNS_WITHOUT_MAJORITY = 3


def fault_rows(peers: Peers, stage: Stage) -> Iterator[Finding]:
    """Yield each host's rows for its bits, its health, and any other probe that found a fault on it."""
    runs: dict[str, list[Reading]] = {name: [] for name in peers.names}
    for reading in peers.readings[Work.PROBES]:
        if reading.trial.probes is None or reading.bits or any(reading.faults.values()):
            runs[reading.trial.hosts[0]].append(reading)
    digests = {name: [run.bits for run in own if run.bits] for name, own in runs.items()}
    expected, distinct = _right_digest(digests), len({each for own in digests.values() for each in own})
    for host in peers.hosts:
        own = runs[host.name]
        named = (probe for run in own for probe, faults in run.faults.items() if faults)
        for probe in dict.fromkeys([BITS, *([HEALTH] if host.kind.gpus else []), *named]):
            row = Finding((host.name,), probe, Verdict.OK)
            if seen := [fault for run in own if (fault := _fault(run, probe, expected))]:
                yield _with_faults(row, seen, len(own), stage)
            elif not any(run.bits if probe == BITS else not run.failure for run in own):
                reason = not_measured([attempt_of(run, probe) for run in own])
                yield _unknown(row, reason, len(own) < 2, stage)
            elif probe == BITS and not expected:
                reason = NodeMessage.BITS_WITHOUT_MAJORITY(digests=distinct, hosts=len(peers.hosts))
                yield _unknown(row, reason, len(own) < _RUNS_WITHOUT_MAJORITY, stage)
            elif probe == BITS and len(peers.hosts) == 1:
                yield replace(row, reason=NodeMessage.NO_PEER_TO_COMPARE())
            else:
                yield row


def _right_digest(digests: Mapping[str, Sequence[str]]) -> str | None:
    """Return the digest of most hosts. One that differs from itself has no vote."""
    votes = Counter(own[0] for own in digests.values() if len(set(own)) == 1).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    digest, hosts = votes[0]
    # A single run outvotes nobody, since its host has not shown that it agrees with itself.
    runs = sum(own.count(digest) for own in digests.values())
    is_alone = not any(set(own) - {digest} for own in digests.values())
    return digest if hosts > 1 or runs > 1 or is_alone else None


def _fault(run: Reading, probe: str, expected: str | None) -> Diagnostic | None:
    if faults := run.faults.get(probe):
        return faults[0]
    if probe == BITS and expected and run.bits and run.bits != expected:
        return NodeMessage.OTHER_BITS_THAN_PEERS(digest=run.bits, expected=expected)
    return None


def _with_faults(row: Finding, seen: list[Diagnostic], runs: int, stage: Stage) -> Finding:
    if len(seen) > 1:
        return replace(row, verdict=Verdict.BAD, reason=seen[-1])
    reason = NodeMessage.FAULT_SEEN_ONCE(runs=runs, cause=seen[0].cause)
    if row.probe == HEALTH and runs >= _RUNS_FOR_A_RARE_FAULT:
        # A card may be hot for a moment, while a wrong result has no innocent cause.
        return replace(row, reason=reason)
    return _unknown(row, reason, runs < _RUNS_FOR_A_RARE_FAULT, stage)


def _unknown(row: Finding, reason: Diagnostic, wants_runs: bool, stage: Stage) -> Finding:
    row = replace(row, verdict=Verdict.UNKNOWN, reason=reason)
    return unfinished(row) if wants_runs and stage.repeats else row
