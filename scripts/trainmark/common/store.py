"""results/: a spec.json for each cell, a train.log and run.json for each run. Nothing is deleted."""

import json
import math
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from trainmark.common.errors import UserError
from trainmark.common.files import RESULTS, STORED_PLAN, write_atomically

FORMAT_VERSION = 1
LOG_LIMIT = 2 * 2**30
BAD_ENDINGS = ("failed", "oom", "timeout", "interrupted")
SCHEDULER_LIMITS = ("runtime", "mem_mb")


@dataclass(frozen=True)
class Spec:
    """All that the runner knows of a cell."""

    cell: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    software: dict[str, str]
    revision: int | None
    # Not part of the cell's identity: these follow the config whenever a run is due.
    timeout: float | None = None
    stall_timeout: float | None = None
    expect: list[str] = field(default_factory=list)
    resources: dict[str, str] = field(default_factory=dict)
    log_limit: int = LOG_LIMIT

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set, of all that can end a run."""
        own = {"timeout": self.timeout, "stall_timeout": self.stall_timeout, "log_limit": self.log_limit}
        given = {name: self.resources.get(name, "") for name in SCHEDULER_LIMITS}
        own |= {name: float(text) for name, text in given.items() if text.isdecimal()}
        return {name: limit for name, limit in own.items() if limit}

    @property
    def is_training(self) -> bool:
        return "model" in self.settings

    @property
    def is_command(self) -> bool:
        return "command" in self.settings

    @property
    def uses_horovod(self) -> bool:
        return "transport" in self.software


@dataclass
class Run:
    """How a run's processes ended. Whether its numbers are valid is judged from the log, at extraction."""

    status: str
    reason: str = ""
    started: str = ""
    ended: str = ""
    invocation: str = ""
    command: str = ""
    exit_code: int | None = None
    wall_time: float | None = None
    cpu_memory_peak: float | None = None
    gpu_memory_peak: float | None = None
    gpu_utilization: float | None = None
    energy: float | None = None
    # The run's GPUs on which someone else's process was seen.
    shared_gpus: list[str] = field(default_factory=list)
    # In percent of the run's cores: the work of other programs, and the time that a hypervisor kept.
    other_load: float | None = None
    steal: float | None = None
    job_id: str = ""
    oversubscribed: bool = False
    processes: list[dict[str, Any]] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    hardware: dict[str, Any] = field(default_factory=dict)
    software: dict[str, str] = field(default_factory=dict)
    inherited_env: dict[str, str] = field(default_factory=dict)
    tuning: dict[str, str] = field(default_factory=dict)
    # What it depended on beyond its cell's identity: see common/dependencies.py.
    variables: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    git: dict[str, str] = field(default_factory=dict)
    # A hash of each file in its inputs, unless there are many.
    inputs: dict[str, str] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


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


def is_settled(run: Run | None, spec: Spec) -> bool:
    """Whether a run is a stored result, and so is not tried again."""
    return run is not None and (
        run.status == "ok" or (run.status in spec.expect and not raised_limit(run, spec))
    )


def raised_limit(run: Run, spec: Spec) -> str:
    """The name of the limit that ended the run, if it is higher now."""
    advised = re.search(r"[Rr]aise (timeout|stall_timeout|log_limit|runtime)\b", run.reason)
    name = advised[1] if advised else "mem_mb" if run.status == "oom" else ""
    # A run of an earlier release has its time limit only in its reason.
    worded = re.match(r"(?:still running after|no output for) ([\d.e+]+) s", run.reason)
    then = run.limits.get(name, float(worded[1]) if worded else math.inf)
    now = spec.limits.get(name, 0 if name in SCHEDULER_LIMITS else math.inf)
    return name if now > then else ""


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
