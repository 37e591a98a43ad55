"""Decides which stored runs are stale, and which earlier ones fit the present state and take their place."""

from trainmark.provenance.changes import Present, unrecorded_edits
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import Run, outputs_of
from trainmark.schema.spec import Spec
from trainmark.store import Store, history

_MOST_CHANGES = 6


class Renewal:
    """It only notes its moves in the store, so that a dry run changes nothing."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._store, self._present = store, Present(plan.hardware)
        # By cell: what has changed since the runs that it no longer counts.
        self.causes: dict[str, list[str]] = {}

    def consider(self, planned: PlannedCell, specs: list[Spec], rerun_stale: bool) -> None:
        """Stale runs make way for new ones, or else `planned.changes` says why they are stale.

        `specs` are the stored cells that make up its result: itself, or the probes of its search.
        """
        can_run = not planned.skip_reason
        stale = {spec.cell: self._stale_runs(spec.cell, spec, can_run) for spec in specs}
        earlier = {spec.cell: self._earlier_runs(spec, stale[spec.cell], can_run) for spec in specs}
        changes = _shortened([text for runs in stale.values() for texts in runs.values() for text in texts])
        is_free = all(runs.keys() <= earlier[cell].keys() for cell, runs in stale.items())
        if is_free or (rerun_stale and can_run):
            for cell in stale:
                for repeat in stale[cell].keys() | earlier[cell].keys():
                    history.plan_move(self._store, cell, repeat, earlier[cell].get(repeat))
            self.causes |= dict.fromkeys([planned.id, *stale], changes) if changes else {}
            changes = []
        planned.changes = changes
        self._present.hasher.remember()

    def _stale_runs(self, folder: str, spec: Spec, can_run: bool) -> dict[int, list[str]]:
        """By repeat, what has changed since. `folder` is the cell's, or one of its history."""
        runs = self._ended_runs(folder)
        outputs = outputs_of(runs.values())
        found = {n: self._present.changes(run, spec, outputs, can_run) for n, run in runs.items()}
        for repeat, run in runs.items():
            found[repeat] += [
                f"{name} was edited" for name in unrecorded_edits(run, runs.values(), self._store.root)
            ]
        return {repeat: changes for repeat, changes in found.items() if changes}

    def _earlier_runs(self, spec: Spec, stale: dict[int, list[str]], can_run: bool) -> dict[int, str]:
        """For each repeat that is stale or not there, the latest folder of the history that can serve."""
        fresh, found = set(self._store.repeats(spec.cell)) - stale.keys(), dict[int, str]()
        for folder in history.folders(self._store, spec.cell)[::-1]:
            if wanted := set(self._store.repeats(folder)) - fresh - found.keys():
                fitting = self._ended_runs(folder).keys() - self._stale_runs(folder, spec, can_run).keys()
                found |= dict.fromkeys(wanted & fitting, folder)
        return found

    def _ended_runs(self, folder: str) -> dict[int, Run]:
        """Also those that failed, since failures of other code say nothing about this."""
        runs = {repeat: self._store.read_run(folder, repeat) for repeat in self._store.repeats(folder)}
        return {repeat: run for repeat, run in runs.items() if run and run.status != "interrupted"}


def _shortened(changes: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(changes))
    more = len(distinct) - _MOST_CHANGES
    return [*distinct[:_MOST_CHANGES], f"and {more} more"] if more > 0 else distinct
