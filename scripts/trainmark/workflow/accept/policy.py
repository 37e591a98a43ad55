"""The scheduler's policy for `trainmark accept`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from trainmark.analysis.nodes.decision import decide
from trainmark.extract.extraction import extract
from trainmark.extract.readings import readings_of
from trainmark.messages.errors import UserError
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import SURVEY_ROUND, Acceptance, Host, Kind, Reading, Trial, Work
from trainmark.schema.plan import Plan, PlannedAcceptance, PlannedCell
from trainmark.store import Store
from trainmark.system import machine
from trainmark.workflow import owner
from trainmark.workflow.accept.patience import Patience
from trainmark.workflow.rounds.scheduler import Policy

_LOG_LINES = 5


def plan_for(hosts: list[Host]) -> Plan:
    """Return the plan of an acceptance that has no trials yet."""
    acceptance, variables = PlannedAcceptance(list(hosts)), machine.inherited_env()
    return Plan(
        cells=[], strict=False, notices=[], hardware={}, inherited_env=variables, acceptance=acceptance
    )


class UntilJudged(Policy):
    """Wants the trials that the decision asks for, until it asks for none. Each becomes a cell of `plan`."""

    def __init__(
        self,
        hosts: list[Host],
        cell_of: Callable[[Trial], PlannedCell],
        store: Store,
        on_round: Callable[[Acceptance, list[Trial]], None],
    ) -> None:
        """`on_round` is told of the verdicts so far, and of the trials that are about to run."""
        self._cell_of, self._store, self._on_round = cell_of, store, on_round
        self.plan = plan_for(hosts)
        assert self.plan.acceptance
        self._planned = self.plan.acceptance
        self._readings: list[Reading] = []
        # The cells that have no reading yet.
        self._due: list[PlannedCell] = []
        # The cells whose bits are from an interrupted call, until this one has probed all other hosts.
        self._resumed_bits: dict[Trial, PlannedCell] = {}
        self._patience = Patience()

    @property
    def is_open_ended(self) -> bool:
        return True

    def lose(self, name: str, why: Diagnostic) -> None:
        """Note that a host has stopped answering."""
        hosts = self._planned.hosts
        hosts[:] = [replace(host, unreachable=why) if host.name == name else host for host in hosts]

    def revise(self) -> None:
        """Read the runs that have ended. Once a round has, plan the next that has something to run."""
        ended = self._next_cells()
        self._readings += self._read(ended)
        del self._due[: len(ended)]
        self._repeat_disputed_bits()
        self._refuse_if_nothing_runs()
        while not self._due and (acceptance := decide(self._planned.hosts, self._readings)).trials:
            self._add(acceptance.trials)
            self._refuse_if_nothing_runs()
            if self._due:
                self._on_round(acceptance, list(map(self._trial, self._due)))
        for planned in self._next_cells():
            planned.spec = self._patience.limited(self._trial(planned), planned.spec)

    def select(self, jobs: list[Job]) -> list[Job]:
        return [*jobs, *([DueRun(each.spec, 1, folder=str(self._store.root))] for each in self._next_cells())]

    def prepare(self, jobs: list[Job]) -> None:
        owner.announce(self.plan)
        for planned in self._next_cells():
            self._store.write_spec(planned.spec)
            self._store.set_attempt_aside(planned.id, 1)  # or the runner would keep an interrupted call's run

    def _trial(self, planned: PlannedCell) -> Trial:
        return self._planned.trials[planned.id]

    def _next_cells(self) -> list[PlannedCell]:
        """Return the first of the due cells. The survey's probes go alone, to show which hosts hang."""
        return list(takewhile(self._is_first_probe, self._due)) or list(self._due)

    def _is_first_probe(self, planned: PlannedCell) -> bool:
        trial = self._trial(planned)
        return trial.round == SURVEY_ROUND and trial.work is Work.PROBES

    def _add(self, trials: tuple[Trial, ...]) -> None:
        cells = {trial: self._cell_of(trial) for trial in trials}
        self.plan.cells += cells.values()
        self._planned.trials |= {planned.id: trial for trial, planned in cells.items()}
        known = self._read([planned for planned in cells.values() if planned.skip_reason])
        resumed = self._resumed([planned for trial, planned in cells.items() if trial.round == SURVEY_ROUND])
        self._readings += known + resumed
        done = {reading.trial for reading in known + resumed}
        self._due = [planned for trial, planned in cells.items() if trial not in done]
        self._resumed_bits = {reading.trial: cells[reading.trial] for reading in resumed if reading.bits}
        self._repeat_disputed_bits()

    def _resumed(self, cells: list[PlannedCell]) -> list[Reading]:
        """Return what an interrupted call has read, except for all that could count against a host.

        The host may have been repaired since. A slow reading may stay, since it only makes a suspect.
        """
        stored = self._read([planned for planned in cells if self._store.read_run(planned.id, 1)])
        return [reading for reading in stored if not (reading.failure or reading.faults)]

    def _repeat_disputed_bits(self) -> None:
        """Where peers differ, a resumed digest has no vote: even most hosts may have been repaired since."""
        if not self._resumed_bits:
            return
        kinds = {host.name: host.kind for host in self._planned.hosts}
        digests: dict[Kind, set[str]] = defaultdict(set)
        for reading in self._readings:
            if reading.bits:
                digests[kinds[reading.trial.hosts[0]]].add(reading.bits)
        disputed = [trial for trial in self._resumed_bits if len(digests[kinds[trial.hosts[0]]]) > 1]
        again = {trial: self._resumed_bits.pop(trial) for trial in disputed}
        self._readings = [reading for reading in self._readings if reading.trial not in again]
        self._due[:0] = again.values()
        if not any(map(self._is_first_probe, self._due)):
            self._resumed_bits.clear()

    def _read(self, cells: list[PlannedCell]) -> list[Reading]:
        if not cells:
            return []
        extraction = extract(replace(self.plan, cells=cells), self._store, with_history=False)
        for run in extraction.details:
            self._patience.learn_from(self._planned.trials[run.cell], run)
        return readings_of(extraction)

    def _refuse_if_nothing_runs(self) -> None:
        """What keeps the probes from running on every host is a fault of the set-up, and not of the hosts."""
        probed = [reading for reading in self._readings if reading.trial.work is Work.PROBES]
        is_waiting = any(map(self._is_first_probe, self._due))
        if probed and not is_waiting and all(reading.failure for reading in probed):
            first = next(each for each in self.plan.cells if self._trial(each) == probed[0].trial)
            (run,) = extract(replace(self.plan, cells=[first]), self._store, with_history=False).details
            end = "".join(f"\n  {line}" for line in run.log_tail.splitlines()[-_LOG_LINES:])
            raise UserError(
                f"no node could be probed, so none was judged. On {probed[0].trial.hosts[0]}: {run.reason}."
                + (f"\n{run.log} ends in:{end}" if end else "")
            )
