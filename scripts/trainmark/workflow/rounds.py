"""Decides which runs come next."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

from trainmark.plan.schedule.due import DueRun, cells_to_rerun, due_runs, matching, repeats_so_far
from trainmark.plan.schedule.jobs import Job, form_jobs
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.plan.schedule.probes import stored_probes
from trainmark.plan.schedule.renewal import Renewal
from trainmark.plan.stored.plan_file import write_plan
from trainmark.provenance import variables
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import is_settled
from trainmark.schema.spec import Spec
from trainmark.store import Store, history
from trainmark.store.migrations import protect_secrets
from trainmark.store.redaction import Redactor
from trainmark.system.terminal import to_stderr

_MOST_ANNOUNCED = 5


class Rounds:
    def __init__(self, plan: Plan, store: Store, rerun: str = "", conformance: bool = False) -> None:
        """`rerun` is a glob. With `conformance`, the strategies that it matches run, and no benchmark."""
        self.plan, self.store, self._wanted = plan, store, plan
        self._handed_out: set[tuple[str, int]] = set()
        # The cells whose stored runs are to be measured again, and have not been archived yet.
        self._outdated: set[str] = set()
        # As the config has them, by their positions in the plan.
        self._searches = {position: each for position, each in enumerate(plan.cells) if each.search}
        self._is_first_round = True
        self._renewal = Renewal(plan, store)
        self._renew(list(range(len(plan.cells))), plan.rerun_stale and not conformance)
        if conformance:
            chosen, rerun = matching(plan.conformance, rerun or "*"), "*"
            plan.checking = [planned.benchmark for planned in chosen]
            self._wanted = replace(plan, cells=chosen)
        self.rerun = cells_to_rerun(self._wanted, rerun)
        for position, searching in self._searches.items():
            if plan.cells[position].id in self.rerun:
                self.rerun |= stored_probes(searching, store)
                searching.changes = []
        self._outdated = set(self.rerun)
        for planned in self._wanted.cells:
            if planned.id in self.rerun:
                planned.changes, planned.partner_repeats = [], []
                planned.repeats = planned.precision.min if planned.precision else planned.repeats
        # Whether the results of a round can call for another.
        self.is_open_ended = any(
            not each.skip_reason and (each.precision or each.search or _may_be_cut_short(each))
            for each in self._wanted.cells
        )

    def next_round(self, at_once: bool = False) -> list[Job]:
        """What is due by the results so far. A run is handed out once, however it ends. Writes nothing.

        With `at_once`, no repeat waits for the first one to show whether it fits into memory.
        """
        self._advance_searches()
        self._cut_short()
        runs = self._due()
        precise = [each for each in self._wanted.cells if each.precision and not each.skip_reason]
        if precise and {run.spec.cell for run in runs}.isdisjoint(each.id for each in precise):
            from trainmark.workflow.stopping import add_repeats  # pandas would slow down every start

            add_repeats(replace(self.plan, cells=precise), self.store)
            runs = self._due()
        uncertain = {each.id for each in self._wanted.cells if _may_be_cut_short(each)}
        if not at_once and any(run.repeat == 1 and run.spec.cell in uncertain for run in runs):
            runs = [run for run in runs if run.repeat == 1]  # of all cells, so that their order stays fair
        self._handed_out.update((run.spec.cell, run.repeat) for run in runs)
        jobs = form_jobs(self._wanted, self.store, runs, self._handed_out)
        as_partner = {run.spec.cell: run.repeat for job in jobs for run in job if run.is_partner}
        for planned in precise:  # such a run counts like any other
            planned.repeats = max(planned.repeats, as_partner.get(planned.id, 0))
        return jobs

    def prepare(self, jobs: list[Job]) -> None:
        """Readies the store for a round that will really run."""
        self._announce_renewal()
        variables.tell_jobs()
        if self._is_first_round:
            protect_secrets(self.store.root, Store(self.store.root).specs())
        self._is_first_round = False
        history.make_moves(self.store)
        while self._outdated:
            self.store.archive_runs(self._outdated.pop())
        for spec in {run.spec.cell: run.spec for job in jobs for run in job}.values():
            self.store.write_spec(spec)
        if not all(planned.skip_reason for planned in self.plan.cells):
            write_plan(self.store, replace(self.plan, checking=[]))

    def _due(self) -> list[DueRun]:
        due = due_runs(self._wanted, self.store, self.rerun)
        # A new run must not be pooled with stale ones, whatever `rerun_stale` says.
        cells = {run.spec.cell for run in due}
        if mixed := [n for n, each in enumerate(self.plan.cells) if each.changes and each.id in cells]:
            self._renew(mixed, rerun_stale=True)
            due = due_runs(self._wanted, self.store, self.rerun)
        return [
            replace(run, why="; ".join(self._renewal.causes.get(run.spec.cell, [run.why])))
            for run in due
            if (run.spec.cell, run.repeat) not in self._handed_out
        ]

    def _renew(self, positions: list[int], rerun_stale: bool) -> None:
        """For the cells at these positions in the plan."""
        for position in positions:
            planned = self.plan.cells[position] = self._searches.get(position, self.plan.cells[position])
            self._renewal.consider(planned, self._stored_cells(planned), rerun_stale)
            if planned.precision and self.store.moved:
                planned.repeats = repeats_so_far(planned, self.store)
        self._advance_searches()
        if self.store.moved:
            note_partner_runs(self.plan, self.store)

    def _stored_cells(self, planned: PlannedCell) -> list[Spec]:
        if planned.search:
            return [self.store.read_spec(cell) for cell in sorted(stored_probes(planned, self.store))]
        return [] if planned.files else [planned.spec]

    def _announce_renewal(self) -> None:
        causes = self._renewal.causes
        lines = [f"{cell} is stale: {'; '.join(changes)}" for cell, changes in causes.items()]
        if more := lines[_MOST_ANNOUNCED:]:
            lines[_MOST_ANNOUNCED:] = [f"And {len(more)} more. Their runs so far become their history."]
        if lines:
            to_stderr(Redactor(self.plan).text("\n".join(lines)))
        causes.clear()

    def _advance_searches(self) -> None:
        for position, searching in self._searches.items():
            from trainmark.workflow.search import current_cell  # most plans can do without reading logs

            before, now = self.plan.cells[position], current_cell(searching, self.store, self._outdated)
            if before is searching or (now.id, now.search) != (before.id, before.search):
                self.plan.cells[position] = now

    def _cut_short(self) -> None:
        """A cell that ran out of memory at once, and as expected, keeps the repeats that it has."""
        for planned in filter(_may_be_cut_short, self._wanted.cells):
            runs = (self.store.read_run(planned.id, n) for n in range(1, planned.repeats + 1))
            stored = [run for run in takewhile(partial(is_settled, spec=planned.spec), runs) if run]
            if stored and all(run.status == "oom" for run in stored) and planned.id not in self._outdated:
                planned.repeats, planned.precision = len(stored), None


def _may_be_cut_short(planned: PlannedCell) -> bool:
    return "oom" in planned.spec.expect and planned.repeats > 1
