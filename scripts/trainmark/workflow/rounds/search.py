"""The policy for a `batch_size` with a search in it."""

from dataclasses import dataclass

from trainmark.workflow.rounds.agenda import Agenda
from trainmark.workflow.rounds.scheduler import Policy


@dataclass
class LargestBatchSize(Policy):
    """Wants one probe in each round, and at last all repeats of the largest size that fits."""

    agenda: Agenda

    @property
    def is_open_ended(self) -> bool:
        return any(planned.search for planned in self.agenda.runnable_cells)

    def revise(self) -> None:
        self.agenda.advance_searches()
