"""The policies of every plan: each cell gets its repeats, and paired cells take turns."""

from dataclasses import dataclass, replace

from trainmark.extract.redaction import Redactor
from trainmark.messages.provenance import describe_changes
from trainmark.plan.schedule.jobs import Job, form_jobs
from trainmark.plan.stored.plan_file import write_plan
from trainmark.provenance import variables
from trainmark.store import Store, history
from trainmark.store.earlier_reports import set_acceptance_aside
from trainmark.store.migrations import protect_secrets
from trainmark.system.terminal import to_stderr
from trainmark.workflow.rounds.agenda import Agenda
from trainmark.workflow.rounds.scheduler import Policy

_MOST_ANNOUNCED = 5


@dataclass
class Repeats(Policy):
    """Wants a job for each run that is due, and clears stale and outdated runs out of their way."""

    agenda: Agenda
    _is_first_round: bool = True

    def select(self, jobs: list[Job]) -> list[Job]:
        return [*jobs, *([run] for run in self.agenda.due())]

    def prepare(self, jobs: list[Job]) -> None:
        plan, store = self.agenda.plan, self.agenda.store
        self._announce_stale_cells()
        variables.tell_jobs()
        if self._is_first_round:
            protect_secrets(store.root, Store(store.root).specs())
            if folder := set_acceptance_aside(store):
                to_stderr(f"The report of the acceptance has moved to {folder}. Its exclude list stays.")
        self._is_first_round = False
        history.make_moves(store)
        while self.agenda.outdated:
            store.archive_runs(self.agenda.outdated.pop())
        for spec in {run.spec.cell: run.spec for job in jobs for run in job}.values():
            store.write_spec(spec)
        if not all(planned.skip_reason for planned in plan.cells):
            write_plan(store, replace(plan, checking=[]))

    def _announce_stale_cells(self) -> None:
        causes = self.agenda.renewal.causes
        lines = [f"{cell} is stale: {describe_changes(changes)}" for cell, changes in causes.items()]
        if more := lines[_MOST_ANNOUNCED:]:
            lines[_MOST_ANNOUNCED:] = [f"And {len(more)} more. Their runs so far become their history."]
        if lines:
            to_stderr(Redactor(self.agenda.plan).text("\n".join(lines)))
        causes.clear()


@dataclass
class Turns(Policy):
    """Comes last: joins the runs of paired cells into jobs, and notes all runs as handed out."""

    agenda: Agenda

    def select(self, jobs: list[Job]) -> list[Job]:
        agenda, runs = self.agenda, [run for job in jobs for run in job]
        agenda.handed_out.update(run.key for run in runs)
        jobs = form_jobs(agenda.wanted, agenda.store, runs, agenda.handed_out)
        as_partner = {run.spec.cell: run.repeat for job in jobs for run in job if run.is_partner}
        for planned in agenda.runnable_cells:
            if planned.precision:  # towards which a run as a partner counts like any other
                planned.repeats = max(planned.repeats, as_partner.get(planned.id, 0))
        return jobs
