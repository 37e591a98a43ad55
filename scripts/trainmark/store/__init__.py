"""The results and reports in one folder. Only `trainmark clean` deletes a result."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from trainmark.messages.errors import UserError as UserError
from trainmark.messages.extract import LogProblem, RunProblem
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
        return str(self.root / self.name)

    def __str__(self) -> str:
        return str(self.name)


@dataclass(frozen=True)
class Store:
    # The folder with results/ and reports/ in it.
    root: Path = Path()
    # Moves that are planned and not made yet, so that a dry run sees their outcome: for the folder of a cell
    # or a run, the one that will take its place, or None if nothing will. Every read goes by this.
    moved: dict[Path, Path | None] = field(default_factory=dict, compare=False)

    def locate(self, name: Path) -> Located:
        for depth in (3, 2) if self.moved else ():
            if (folder := Path(*name.parts[:depth])) in self.moved:
                name = Path(self.moved[folder] or folder / _NOWHERE, *name.parts[depth:])
        return Located(self.root, name)

    def write_spec(self, spec: Spec) -> None:
        write_spec_file(self.root / spec_path(spec.cell), spec, to_json(spec))

    def read_spec(self, cell: str) -> Spec:
        return spec_from(read_json(self.locate(spec_path(cell))))

    def specs(self) -> list[Spec]:
        """Of all stored cells, planned or not, as far as they can be read."""
        specs = []
        for path in sorted((self.root / RESULTS).glob("*/spec.json")):
            with suppress(OSError, *DAMAGED):
                specs.append(replace(self.read_spec(path.parent.name), cell=path.parent.name))
        return specs

    def repeats(self, cell: str) -> list[int]:
        folder = RESULTS / cell
        names = {path.name for path in Path(self.locate(folder)).glob("r*")}
        if self.moved:  # a run that comes back has the number that it has in the history
            names.update(path.name for path in Path(self.locate(folder)).glob(f"{HISTORY}/*/r*"))
            names = {name for name in names if Path(self.locate(folder / name)).exists()}
        return sorted(int(name[1:]) for name in names if name[1:].isdecimal())

    def write_run(self, cell: str, repeat: int, run: Run) -> None:
        path = self.root / record_path(cell, repeat)
        write_atomically(path, to_json(run), private=in_private_cell(path))

    def read_run(self, cell: str, repeat: int) -> Run | None:
        """None if the run never started. A damaged run counts as interrupted, and so is measured again."""
        run, log = self._read_run(record_path(cell, repeat)), log_path(cell, repeat)
        if not run or run.status != Status.OK:
            return run
        try:
            with Path(self.locate(log)).open("rb", buffering=0) as file:
                # A copy may also have its full size, and be filled with zeros.
                is_cut = run.log_bytes and not os.pread(file.fileno(), 1, run.log_bytes - 1).strip(b"\0")
        except FileNotFoundError:
            return Run(Status.INTERRUPTED, diagnostic=LogProblem.LOG_MISSING(log=str(log)))
        except PermissionError:  # another user's, which holds a secret
            return run
        return Run(Status.INTERRUPTED, diagnostic=LogProblem.LOG_CUT_SHORT(log=str(log))) if is_cut else run

    def earlier_attempts(self, cell: str, repeat: int) -> list[Status]:
        """The status of each."""
        folders = sorted((self.root / RESULTS / cell / "attempts").glob(f"r{repeat}-*"))
        runs = (self._read_run(folder.relative_to(self.root) / "run.json") for folder in folders)
        return [run.status if run else Status.INTERRUPTED for run in runs]

    def set_attempt_aside(self, cell: str, repeat: int) -> None:
        if (folder := self.root / run_dir(cell, repeat)).exists():
            folder.rename(_unused(folder.with_name("attempts"), folder.name))

    def archive_runs(self, cell: str) -> None:
        folder = self.root / RESULTS / cell
        if stored := [*folder.glob("r[0-9]*"), *folder.glob("attempts")]:
            archive = _unused(folder / "archive", now()[:10])
            archive.mkdir()
            for path in stored:
                path.rename(archive / path.name)

    def refuse_newer_results(self) -> None:
        """Also where none of the planned cells is stored, since a run would overwrite the stored plan."""
        with suppress(OSError, *DAMAGED):
            if not is_of_this_format(plan := self.locate(STORED_PLAN)):
                read_json(plan)

    def _read_run(self, name: Path) -> Run | None:
        if not Path(self.locate(name)).exists():
            return None
        with suppress(*DAMAGED):
            if (run := run_from(read_json(self.locate(name)))).status in STORED_STATUSES:
                return run
        return Run(Status.INTERRUPTED, diagnostic=RunProblem.RECORD_DAMAGED(file=str(name)))


def _unused(folder: Path, stem: str) -> Path:
    folder.mkdir(exist_ok=True)
    return next(path for number in count(1) if not (path := folder / f"{stem}-{number}").exists())
