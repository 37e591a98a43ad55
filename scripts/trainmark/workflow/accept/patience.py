"""Shortens the time limits of hosts that have hung, since each round waits for its last run."""

import statistics
from dataclasses import dataclass, field, replace

from trainmark.extract.result import RunDetail
from trainmark.schema.nodes import Trial, Work
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status

_TIMES_THE_USUAL = 4
_SHORTEST_SECONDS = 20


@dataclass
class Patience:
    _hung: set[str] = field(default_factory=set)
    # How long all probes of a node took, which no other trial exceeds by much.
    _seconds: list[float] = field(default_factory=list)

    def learn_from(self, trial: Trial, run: RunDetail) -> None:
        if trial.work is not Work.PROBES or trial.probes:
            return
        if run.status is Status.TIMEOUT:
            self._hung.update(trial.hosts)
        elif run.status is Status.OK and run.record and run.record.wall_time:
            self._hung.difference_update(trial.hosts)
            self._seconds.append(run.record.wall_time)

    def limited(self, trial: Trial, spec: Spec) -> Spec:
        """Return the spec with the time limit that its hosts deserve."""
        if self._hung.isdisjoint(trial.hosts) or not (self._seconds and spec.timeout):
            return spec
        enough = max(_SHORTEST_SECONDS, round(_TIMES_THE_USUAL * statistics.median(self._seconds)))
        return replace(spec, timeout=min(spec.timeout, enough))
