"""Decides the next round of an acceptance, or its verdicts, from the readings so far and nothing else."""

from collections.abc import Sequence

from trainmark.schema.nodes import Acceptance, Host, Reading, Trial, Work


def decide(hosts: Sequence[Host], readings: Sequence[Reading]) -> Acceptance:
    """Return the trials that are due, and the verdicts so far. The readings may come in any order."""
    names = [host.name for host in hosts if not host.unreachable]
    trials = [Trial(1, work, (name,)) for work in (Work.PROBES, Work.TRAINING) for name in names]
    trials += [Trial(1, Work.LINK, pair) for pair in zip(names[::2], names[1::2], strict=False)]
    done = {reading.trial for reading in readings}
    return Acceptance(tuple(trial for trial in trials if trial not in done))
