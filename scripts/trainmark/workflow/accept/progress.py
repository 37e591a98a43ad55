"""Tells how far `trainmark accept` has come, in plain lines that also read well in a job's log."""

import time
from collections import Counter

from trainmark.messages.errors import counted
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Acceptance, Host, Trial, Work
from trainmark.system.node_sets import folded
from trainmark.system.terminal import to_stderr

_QUIET_SECONDS = 30
_MOST_NAMED = 10
_PHRASES = {
    Work.PROBES: "probes on {hosts}",
    Work.TRAINING: "training on {hosts}",
    Work.LINK: "{links}",
    Work.COST: "training on {pairs}, for the cost of the faults",
}


class Progress:
    def __init__(self) -> None:
        self._started = self._last_line = time.monotonic()
        self._ended = self._due = 0
        self._named: set[str] = set()

    def name_fleet(self, hosts: list[Host]) -> None:
        by_kind: dict[str, list[str]] = {}
        for host in (each for each in hosts if not each.unreachable):
            gpus = f"{host.kind.gpus} x {host.kind.gpu}" if host.kind.gpus else "on the CPU"
            by_kind.setdefault(f"{host.kind.processor}, {gpus}", []).append(host.name)
        for kind, names in by_kind.items():
            self._say(f"Testing {counted(len(names), 'node')}: {folded(names)} ({kind}).")

    def name_missing(self, name: str, why: Diagnostic) -> None:
        self._named.add(name)
        self._say(f"{why}." if name in why.cause else f"{name}: {why}.")

    def begin_round(self, so_far: Acceptance, trials: list[Trial]) -> None:
        if newly_bad := [name for name in so_far.bad_hosts if name not in self._named]:
            self._named.update(newly_bad)
            self._say(f"Found bad: {folded(newly_bad)}.")
        if suspects := _suspects(so_far):
            self._say(f"Not yet clear: {suspects}.")
        self._ended, self._due = 0, len(trials)
        counts = Counter(work for work, _ in dict.fromkeys((trial.work, trial.hosts) for trial in trials))
        works = [
            _PHRASES[work].format(
                hosts=counted(n, "node"), links=counted(n, "link"), pairs=counted(n, "pair")
            )
            for work, n in counts.items()
        ]
        self._say(f"Round {trials[0].round} has {counted(len(trials), 'run')}: {', '.join(works)}.")

    def end_run(self) -> None:
        self._ended += 1
        if time.monotonic() - self._last_line > _QUIET_SECONDS and self._ended < self._due:
            self._say(f"{self._ended} of {self._due} runs have ended.")

    def _say(self, text: str) -> None:
        self._last_line = time.monotonic()
        minutes, seconds = divmod(round(self._last_line - self._started), 60)
        to_stderr(f"{minutes}:{seconds:02} {text}")


def _suspects(so_far: Acceptance) -> str:
    """Name the hosts and links that need more runs for a verdict, each with its probes."""
    probes: dict[str, list[str]] = {}
    for row in so_far.suspects:
        probes.setdefault(" with ".join(row.hosts), []).append(row.probe)
    named = [f"{host} ({', '.join(own)})" for host, own in probes.items()]
    if more := named[_MOST_NAMED:]:
        named[_MOST_NAMED:] = [f"and {len(more)} more"]
    return ", ".join(named)
