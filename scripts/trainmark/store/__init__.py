"""Keeps the results and reports of one folder. Only `trainmark clean` deletes a result."""

# Paths are plain text here, since a `Path` takes longer to make than a record to read.
# ruff: noqa: PTH110, PTH118, PTH123, PTH208

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from trainmark.messages.store import StoreProblem
from trainmark.schema.files import RESULTS, STORED_PLAN, log_path, record_path, run_dir, spec_path
from trainmark.schema.run import STORED_STATUSES, Run, now
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store.privacy import in_private_cell, write_spec_file
from trainmark.store.records import DAMAGED, is_of_this_format, read_json, run_from, spec_from, to_json
from trainmark.system.file_contents import write_atomically

HISTORY = "history"
_NOWHERE = ".moved"


@dataclass(frozen=True)
class Located:
    """A file that is opened from the store's root, and named as from inside it."""

    root: Path
    name: Path

    def __fspath__(self) -> str:
        return os.path.join(self.root, self.name)

    def __str__(self) -> str:
        return str(self.name)


@dataclass(frozen=True)
class Store:
    """Reads and writes the cells and runs under results/."""

    # The folder with results/ and reports/ in it.
    root: Path = Path()
    # Moves that are planned and not made yet, so that a dry run sees their outcome: for the folder of a cell
    # or a run, the one that will take its place, or None if nothing will. Every read goes by this.
    moved: dict[Path, Path | None] = field(default_factory=dict, compare=False)

    def locate(self, name: Path) -> Located:
        """Return where a file lies now, with the planned moves taken into account."""
        for depth in (3, 2) if self.moved else ():
            if (folder := Path(*name.parts[:depth])) in self.moved:
                name = Path(self.moved[folder] or folder / _NOWHERE, *name.parts[depth:])
        return Located(self.root, name)

    def _path(self, *parts: str) -> str:
        """Return where a file under results/ lies now."""
        if self.moved:
            return os.fspath(self.locate(RESULTS.joinpath(*parts)))
        return "/".join((str(self.root), RESULTS.name, *parts))

    def write_spec(self, spec: Spec) -> None:
        write_spec_file(self.root / spec_path(spec.cell), spec, to_json(spec))

    def read_spec(self, cell: str) -> Spec:
        return spec_from(read_json(self.locate(spec_path(cell))))

    def specs(self) -> list[Spec]:
        """Return the specs of all stored cells, planned or not, as far as they can be read."""
        specs = []
        for cell in sorted(names_in(self.root / RESULTS)):
            with suppress(OSError, *DAMAGED):
                if os.path.exists(f"{self.root}/{RESULTS}/{cell}/spec.json"):
                    specs.append(replace(self.read_spec(cell), cell=cell))
        return specs

    def repeats(self, cell: str) -> list[int]:
        names = set(names_in(self._path(cell)))
        if self.moved:  # a run that comes back has the number that it has in the history
            names.update(path.name for path in Path(self._path(cell)).glob(f"{HISTORY}/*/r*"))
            names = {name for name in names if os.path.exists(self._path(cell, name))}
        return sorted(int(name[1:]) for name in names if name[0] == "r" and name[1:].isdecimal())

    def write_run(self, cell: str, repeat: int, run: Run) -> None:
        path = self.root / record_path(cell, repeat)
        write_atomically(path, to_json(run), private=in_private_cell(path))

    def read_run(self, cell: str, repeat: int) -> Run | None:
        """Return None if the run never started. A damaged run counts as interrupted, and so is due again."""
        run = self._read_record(cell, f"r{repeat}")
        if not run or run.status is not Status.OK:
            return run
        try:
            with open(self._path(cell, f"r{repeat}", "train.log"), "rb", buffering=0) as file:
                # A copy may also have its full size, and be filled with zeros.
                if not run.log_bytes or os.pread(file.fileno(), 1, run.log_bytes - 1).strip(b"\0"):
                    return run
            problem = StoreProblem.LOG_CUT_SHORT(log=str(log_path(cell, repeat)))
        except FileNotFoundError:
            problem = StoreProblem.LOG_MISSING(log=str(log_path(cell, repeat)))
        except PermissionError:  # another user's, which holds a secret
            return run
        return Run(Status.INTERRUPTED, diagnostic=problem)

    def earlier_attempts(self, cell: str, repeat: int) -> list[Status]:
        """Return the status of each attempt at this repeat that was set aside."""
        attempts = self.read_attempts(cell, repeat).values()
        return [run.status if run else Status.INTERRUPTED for run in attempts]

    def read_attempts(self, cell: str, repeat: int) -> dict[str, Run | None]:
        """Return the record of each attempt that was set aside, by its folder within the cell's."""
        names = sorted(names_in(f"{self.root}/{RESULTS}/{cell}/attempts"))
        folders = (f"attempts/{name}" for name in names if name.startswith(f"r{repeat}-"))
        return {folder: self._read_record(cell, folder) for folder in folders}

    def set_attempt_aside(self, cell: str, repeat: int) -> None:
        if (folder := self.root / run_dir(cell, repeat)).exists():
            folder.rename(_unused(folder.with_name("attempts"), folder.name))

    def archive_runs(self, cell: str) -> None:
        """Move all runs of a cell into its archive/, so that it is measured anew."""
        folder = self.root / RESULTS / cell
        if stored := [*folder.glob("r[0-9]*"), *folder.glob("attempts")]:
            archive = _unused(folder / "archive", now()[:10])
            archive.mkdir()
            for path in stored:
                path.rename(archive / path.name)

    def refuse_newer_results(self) -> None:
        """Refuse a folder that a later release has written, even if none of the planned cells is stored.

        A run would overwrite its stored plan.
        """
        with suppress(OSError, *DAMAGED):
            if not is_of_this_format(plan := self.locate(STORED_PLAN)):
                read_json(plan)

    def _read_record(self, cell: str, folder: str) -> Run | None:
        try:
            with suppress(*DAMAGED):
                if (
                    run := run_from(read_json(self._path(cell, folder, "run.json")))
                ).status in STORED_STATUSES:
                    return run
        except (FileNotFoundError, NotADirectoryError):
            return None
        damaged = StoreProblem.RECORD_DAMAGED(file=str(RESULTS / cell / folder / "run.json"))
        return Run(Status.INTERRUPTED, diagnostic=damaged)


def names_in(folder: str | os.PathLike[str]) -> list[str]:
    """List a folder, which may be missing, or another user's."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return os.listdir(folder)
    return []


def _unused(folder: Path, stem: str) -> Path:
    folder.mkdir(exist_ok=True)
    return next(path for number in count(1) if not (path := folder / f"{stem}-{number}").exists())
