"""results/: a spec.json for each cell, a train.log and run.json for each run. Nothing is deleted."""

import json
from contextlib import suppress
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

from trainmark.schema.errors import UserError
from trainmark.schema.files import RESULTS, STORED_PLAN, write_atomically
from trainmark.schema.run import BAD_ENDINGS, Run, now
from trainmark.schema.spec import Spec

FORMAT_VERSION = 1


def spec_path(cell: str) -> Path:
    return RESULTS / cell / "spec.json"


def run_dir(cell: str, repeat: int) -> Path:
    return RESULTS / cell / f"r{repeat}"


def log_path(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "train.log"


def record_path(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "run.json"


def write_spec(spec: Spec) -> None:
    _write(spec_path(spec.cell), spec)


def read_spec(cell: str) -> Spec:
    return Spec(**_read(spec_path(cell), Spec))


def stored_specs() -> list[Spec]:
    """Of all cells in results/, planned or not, as far as they can be read."""
    specs = []
    for path in sorted(RESULTS.glob("*/spec.json")):
        with suppress(OSError, ValueError, TypeError, KeyError):
            specs.append(replace(read_spec(path.parent.name), cell=path.parent.name))
    return specs


def stored_repeats(cell: str) -> list[int]:
    return sorted(int(path.name[1:]) for path in (RESULTS / cell).glob("r*") if path.name[1:].isdecimal())


def write_run(cell: str, repeat: int, run: Run) -> None:
    _write(record_path(cell, repeat), run)


def read_run(cell: str, repeat: int) -> Run | None:
    """None if the run never started. A damaged run counts as interrupted, and so is measured again."""
    path, log = record_path(cell, repeat), log_path(cell, repeat)
    if not path.exists():
        return None
    try:
        run = _well_typed(Run(**_read(path, Run)))
    except (ValueError, TypeError, KeyError):
        run = None
    if run is None or run.status not in ("ok", *BAD_ENDINGS):
        return Run("interrupted", f"{path} is damaged")
    if run.status == "ok" and not log.exists():
        return Run("interrupted", f"{log} is missing")
    return run


def _well_typed(run: Run) -> Run | None:
    """A file that was edited by hand may hold anything."""
    blank = Run("")
    for name, value in vars(run).items():
        default = getattr(blank, name)
        if not isinstance(value, int | float | None if default is None else type(default)):
            return None
    texts = [*run.hosts, *run.warnings, *(t for each in (run.inherited_env, run.code) for t in each.values())]
    has_numbers = all(isinstance(limit, int | float) for limit in run.limits.values())
    return run if has_numbers and all(isinstance(text, str) for text in texts) else None


def earlier_attempts(cell: str, repeat: int) -> list[str]:
    """The status of each."""
    statuses = []
    for folder in sorted((RESULTS / cell / "attempts").glob(f"r{repeat}-*")):
        try:
            statuses.append(str(_read(folder / "run.json", Run)["status"]))
        except (OSError, ValueError, TypeError, KeyError):
            statuses.append("interrupted")
    return statuses


def set_attempt_aside(cell: str, repeat: int) -> None:
    if run_dir(cell, repeat).exists():
        run_dir(cell, repeat).rename(_unused(RESULTS / cell / "attempts", f"r{repeat}"))


def archive_runs(cell: str) -> None:
    folder = RESULTS / cell
    if stored := [*folder.glob("r[0-9]*"), *folder.glob("attempts")]:
        archive = _unused(folder / "archive", now()[:10])
        archive.mkdir()
        for path in stored:
            path.rename(archive / path.name)


def refuse_newer_results() -> None:
    """Also where none of the planned cells is stored, since a run would overwrite the stored plan."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        _refuse_newer_format(STORED_PLAN, json.loads(STORED_PLAN.read_bytes())["format_version"])


def _refuse_newer_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, and this trainmark reads up to format {FORMAT_VERSION}. "
            "Upgrade trainmark."
        )


def _unused(folder: Path, stem: str) -> Path:
    folder.mkdir(exist_ok=True)
    return next(path for number in count(1) if not (path := folder / f"{stem}-{number}").exists())


def _write(path: Path, record: Spec | Run) -> None:
    write_atomically(path, json.dumps({"format_version": FORMAT_VERSION, **asdict(record)}, indent=2) + "\n")


def _read(path: Path, kind: type[Spec] | type[Run]) -> dict[str, Any]:
    data = json.loads(path.read_text(encoding="utf-8-sig"))
    _refuse_newer_format(path, data["format_version"])
    return {entry.name: data[entry.name] for entry in fields(kind) if entry.name in data}
