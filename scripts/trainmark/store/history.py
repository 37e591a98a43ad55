"""Keeps the runs of a cell that a change has made stale, in results/CELL/history/.

Each folder there is laid out like a cell's own, so that `Store` reads it under the name CELL/history/DATE.
"""

import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from trainmark.schema.files import RESULTS, run_dir
from trainmark.schema.spec import Spec
from trainmark.store import HISTORY, Store, names_in


def folders(store: Store, cell: str) -> list[str]:
    """Return the names of a cell's earlier results, oldest first."""
    names = names_in(store.locate(RESULTS / cell / HISTORY))
    return sorted(f"{cell}/{HISTORY}/{name}" for name in names if name[0].isdecimal())


def earlier_specs(store: Store, specs: list[Spec]) -> list[Spec]:
    """Return a spec for each earlier result of these cells, under the name of its folder."""
    return [replace(spec, cell=folder) for spec in specs for folder in folders(store, spec.cell)]


def plan_move(store: Store, cell: str, repeat: int, earlier: str | None) -> None:
    """Let the store show this repeat as the one in the folder `earlier`, or as not there."""
    store.moved[run_dir(cell, repeat)] = run_dir(earlier, repeat) if earlier else None


def make_moves(store: Store) -> None:
    """Carry out the planned moves. Each step is one rename, so no interruption loses a run."""
    name = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
    runs = {folder: earlier for folder, earlier in store.moved.items() if folder.parent != RESULTS}
    store.moved.clear()
    for folder, earlier in runs.items():
        _move_run(store.root / folder, store.root / folder.parent / HISTORY / name)
        if earlier:
            _move_run(store.root / earlier, store.root / folder.parent)
            if not any((store.root / earlier.parent).glob("r*")):
                shutil.rmtree(store.root / earlier.parent)


def _move_run(run: Path, target: Path) -> None:
    """Move a run, with the earlier attempts at it, into a cell's folder or one of its history."""
    for path in [*run.parent.glob(f"attempts/{run.name}-*"), run]:
        if path.exists():
            (place := target / path.relative_to(run.parent)).parent.mkdir(parents=True, exist_ok=True)
            path.rename(place)
