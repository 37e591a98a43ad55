"""Decides which stored runs are stale, and which earlier ones fit the present state and take their place."""

from dataclasses import replace
from pathlib import Path

from trainmark.messages.provenance import ChangeMessage
from trainmark.messages.tables import FileMessage
from trainmark.provenance.changes import CurrentState, unrecorded_edits
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import run_dir
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import Run, outputs_of
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store, history
from trainmark.store.run_files import read_index

_MOST_CHANGES = 6


class Renewal:
    """Plans the moves between a cell and its history. It makes none, so that a dry run changes nothing."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self._store, self._now = store, CurrentState(plan.hardware, plan.hosts)
        # For each cell, what has changed since the runs that it no longer counts.
        self.causes: dict[str, list[Diagnostic]] = {}

    def consider(self, planned: PlannedCell, specs: list[Spec], rerun_stale: bool) -> None:
        """Set a cell's stale runs aside for new ones, or else note in `planned.changes` why they are stale.

        `specs` are the stored cells that make up its result: itself, or the probes of its search.
        """
        can_run = not planned.skip_reason
        now = planned.spec
        specs = [
            replace(e, kept_files=now.kept_files, hardware=now.hardware, origin=now.origin) for e in specs
        ]
        stale = {spec.cell: self._stale_runs(spec.cell, spec, can_run) for spec in specs}
        earlier = {spec.cell: self._earlier_runs(spec, stale[spec.cell], can_run) for spec in specs}
        changes = _shortened([each for runs in stale.values() for found in runs.values() for each in found])
        can_restore_all = all(runs.keys() <= earlier[cell].keys() for cell, runs in stale.items())
        if can_restore_all or (rerun_stale and can_run):
            for cell in stale:
                for repeat in stale[cell].keys() | earlier[cell].keys():
                    history.plan_move(self._store, cell, repeat, earlier[cell].get(repeat))
            self.causes |= dict.fromkeys([planned.id, *stale], changes) if changes else {}
            changes = []
        planned.changes = changes
        self._now.hasher.remember()

    def _stale_runs(self, folder: str, spec: Spec, can_run: bool) -> dict[int, list[Diagnostic]]:
        """Return for each stale repeat what has changed. `folder` is the cell's, or one of its history."""
        runs = self._ended_runs(folder)
        outputs = outputs_of(runs.values())
        found = {n: self._now.changes_since(run, spec, outputs, can_run) for n, run in runs.items()}
        for repeat, run in runs.items():
            edited = unrecorded_edits(run, runs.values(), self._store.root)
            found[repeat] += [ChangeMessage.FILE_EDITED(name=name) for name in edited]
            found[repeat] += self._files_not_kept(folder, repeat, spec) if run.status is Status.OK else []
        return {repeat: changes for repeat, changes in found.items() if changes}

    def _files_not_kept(self, folder: str, repeat: int, spec: Spec) -> list[Diagnostic]:
        kept = read_index(Path(self._store.locate(run_dir(folder, repeat)))) if spec.kept_files else {}
        return [FileMessage.FILE_NEWLY_READ(file=file) for file in spec.kept_files if file not in kept]

    def _earlier_runs(self, spec: Spec, stale: dict[int, list[Diagnostic]], can_run: bool) -> dict[int, str]:
        """Return for each stale or missing repeat the latest folder of the history that has a fitting run."""
        fresh, found = set(self._store.repeats(spec.cell)) - stale.keys(), dict[int, str]()
        for folder in history.folders(self._store, spec.cell)[::-1]:
            if wanted := set(self._store.repeats(folder)) - fresh - found.keys():
                fitting = self._ended_runs(folder).keys() - self._stale_runs(folder, spec, can_run).keys()
                found |= dict.fromkeys(wanted & fitting, folder)
        return found

    def _ended_runs(self, folder: str) -> dict[int, Run]:
        """Return the runs that ended. A failure can be stale too, since it says nothing about other code."""
        runs = {repeat: self._store.read_run(folder, repeat) for repeat in self._store.repeats(folder)}
        return {repeat: run for repeat, run in runs.items() if run and run.status is not Status.INTERRUPTED}


def _shortened(changes: list[Diagnostic]) -> list[Diagnostic]:
    distinct = list(dict.fromkeys(changes))
    more = len(distinct) - _MOST_CHANGES
    return [*distinct[:_MOST_CHANGES], ChangeMessage.MORE_CHANGES(count=more)] if more > 0 else distinct
