"""Decides which runs come next."""

from dataclasses import replace

from trainmark.plan.schedule import DueRun, cells_to_rerun, due_runs, matching
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.plans import write_plan


class Rounds:
    def __init__(self, plan: Plan, store: Store, rerun: str = "", conformance: bool = False) -> None:
        """`rerun` is a glob. With `conformance`, the strategies that it matches run, and no benchmark."""
        self.plan, self.store, self._wanted = plan, store, plan
        if conformance:
            chosen, rerun = matching(plan.conformance, rerun or "*"), "*"
            plan.checking = [planned.benchmark for planned in chosen]
            self._wanted = replace(plan, cells=chosen)
        self.rerun = cells_to_rerun(self._wanted, rerun)
        for planned in self._wanted.cells:
            if planned.id in self.rerun:
                planned.changes = []
        self._handed_out: set[tuple[str, int]] = set()
        self._prepared: set[str] = set()

    def next_round(self) -> list[DueRun]:
        """What is due by the results so far. A run is handed out once, however it ends. Writes nothing."""
        due = due_runs(self._wanted, self.store, self.rerun)
        runs = [run for run in due if (run.spec.cell, run.repeat) not in self._handed_out]
        self._handed_out.update((run.spec.cell, run.repeat) for run in runs)
        return runs

    def prepare(self, runs: list[DueRun]) -> None:
        """Readies the store for a round that will really run."""
        for cell, spec in {run.spec.cell: run.spec for run in runs}.items():
            if cell in self.rerun and cell not in self._prepared:
                self.store.archive_runs(cell)
            self._prepared.add(cell)
            self.store.write_spec(spec)
        if not all(planned.skip_reason for planned in self.plan.cells):
            write_plan(self.store, replace(self.plan, checking=[]))
