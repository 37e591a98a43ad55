"""The scheduler's policy for `trainmark time`."""

from collections.abc import Callable, Iterator

from trainmark.analysis.measured_cell import collect_cells
from trainmark.analysis.timing import Timing, judge_commands
from trainmark.extract.extraction import extract
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.jobs import MOST_TOGETHER, Job
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workflow.budget_clock import budget_clock
from trainmark.workflow.rounds.scheduler import Policy

# A cause has to stand out among many operators, which takes more rounds than a ratio does.
_PROFILED_ROUNDS = 5


class UntilKnown(Policy):
    """Wants round after round, until every ratio over the first command is known or the time is spent.

    A command leaves the rounds once its own ratio is known, or it has failed.
    """

    def __init__(
        self,
        plan: Plan,
        store: Store,
        within: float,
        deadline: float,
        on_round: Callable[[Timing], None],
    ) -> None:
        self._plan, self._store, self._within = plan, store, within
        self._deadline, self._on_round = deadline, on_round
        for planned in plan.cells:
            planned.repeats = 1
        self._started: set[str] = set()
        # The cells of the job that was handed out last.
        self._running: list[PlannedCell] = []
        self._wanted = self._all_jobs()

    @property
    def is_open_ended(self) -> bool:
        return True

    def select(self, jobs: list[Job]) -> list[Job]:
        return [*jobs, job] if (job := next(self._wanted, None)) else jobs

    def prepare(self, jobs: list[Job]) -> None:
        for run in (run for job in jobs for run in job):
            self._store.write_spec(run.spec)

    def forget_cut_runs(self) -> None:
        """Leave out the runs that the deadline or the user has stopped. A first run stays for its log."""
        for planned in self._running:
            run = self._store.read_run(planned.id, planned.repeats)
            if planned.repeats > 1 and (run is None or run.status is Status.INTERRUPTED):
                self._store.set_attempt_aside(planned.id, planned.repeats)
                planned.repeats -= 1
        self._running = []

    def _all_jobs(self) -> Iterator[Job]:
        """Yield one job at a time. It has ended when the scheduler asks again."""
        due, seconds_of_a_run, is_reversed = self._plan.cells, 0.0, False
        while due:
            for group in _groups(due):
                if (started := budget_clock.now()) + seconds_of_a_run * len(group) > self._deadline:
                    return
                self._running = group
                # They alternate in starting first.
                yield [self._next_run(planned) for planned in group[:: -1 if is_reversed else 1]]
                if budget_clock.now() >= self._deadline:
                    return
                seconds_of_a_run, self._running = self._mean_wall_time(group, started), []
            due, is_reversed = self._still_due(), not is_reversed

    def _next_run(self, planned: PlannedCell) -> DueRun:
        planned.repeats += planned.id in self._started
        self._started.add(planned.id)
        return DueRun(planned.spec, planned.repeats, folder=str(self._store.root))

    def _mean_wall_time(self, group: list[PlannedCell], started: float) -> float:
        """Return what a run of this job took, leaving out the time of those that failed or hung."""
        runs = [self._store.read_run(planned.id, planned.repeats) for planned in group]
        lost = [run.wall_time or 0 for run in runs if run and run.status is not Status.OK]
        return (budget_clock.now() - started - sum(lost)) / max(1, len(group) - len(lost))

    def _still_due(self) -> list[PlannedCell]:
        """Return the reference, and the commands that need another round beside it."""
        cells = collect_cells(extract(self._plan, self._store, with_history=False))
        self._on_round(timing := judge_commands(cells, self._within))
        least = _PROFILED_ROUNDS if self._plan.cells[0].spec.why and timing.compared else 0
        unfinished = [each for each in timing.subjects if not each.is_known or each.runs < least]
        wanted = {timing.reference, *unfinished} if unfinished else set()
        return [
            planned for planned, each in zip(self._plan.cells, timing.commands, strict=True) if each in wanted
        ]


def _groups(cells: list[PlannedCell]) -> list[list[PlannedCell]]:
    """Split the cells into those that take turns with each other. The first is in every group."""
    first, *others = cells
    size = MOST_TOGETHER - 1
    return [[first, *others[start : start + size]] for start in range(0, len(others) or 1, size)]
