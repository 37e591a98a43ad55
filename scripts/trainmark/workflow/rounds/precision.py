"""The policy for `repeats: {within: ...}`."""

from dataclasses import dataclass, replace

from trainmark.plan.schedule.jobs import Job
from trainmark.schema.plan import PlannedCell
from trainmark.workflow.rounds.agenda import Agenda
from trainmark.workflow.rounds.scheduler import Policy


@dataclass
class UntilPrecise(Policy):
    """Once its cells have had their repeats, gives more to those whose intervals are still too wide."""

    agenda: Agenda

    @property
    def is_open_ended(self) -> bool:
        return bool(self._cells())

    def select(self, jobs: list[Job]) -> list[Job]:
        cells, busy = self._cells(), {run.spec.cell for job in jobs for run in job}
        if not cells or any(planned.id in busy for planned in cells):
            return jobs
        self._add_repeats(cells)
        return [[run] for run in self.agenda.due()]

    def _cells(self) -> list[PlannedCell]:
        return [planned for planned in self.agenda.runnable_cells if planned.precision]

    def _add_repeats(self, cells: list[PlannedCell]) -> None:
        """Decide from the same numbers as the report will show."""
        # pandas would slow down every start.
        from trainmark.analysis.measured_cell import collect_cells
        from trainmark.analysis.stats.precision import further_repeats
        from trainmark.extract.extraction import extract

        plan = replace(self.agenda.plan, cells=cells, baseline=None, conformance=[])
        measured = collect_cells(extract(plan, self.agenda.store, with_history=False))
        further = further_repeats(measured)
        for planned, cell in zip(cells, measured, strict=True):
            planned.repeats += further.get(cell, 0)
