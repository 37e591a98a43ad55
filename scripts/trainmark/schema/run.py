"""How a run ended, and whether that is a result to keep."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.spec import SCHEDULER_LIMITS, Spec
from trainmark.schema.status import FAILURES, Status

# Those that a run.json can have. There, INVALID means that the run was disturbed, as by other programs.
STORED_STATUSES = (Status.OK, Status.INTERRUPTED, *FAILURES)
# Those that `expect` can turn into a result.
EXPECTABLE_STATUSES = (Status.FAILED, Status.OOM, Status.TIMEOUT)
CLOCK_METHOD = 1


@dataclass
class Loaded:
    """What a run was seen to load, besides its `code`. provenance/ makes this record, and checks it."""

    # False if some of its Python could not be watched. Its code was then found by reading it.
    is_complete: bool = False
    # For each library folder, the state of each package that it loaded from there.
    libraries: dict[str, dict[str, str]] = field(default_factory=dict)
    # The library folders of the interpreters that it names, and the versions of those that it started.
    named_libraries: list[str] = field(default_factory=list)
    pythons: list[str] = field(default_factory=list)
    # How many ranks its processes had, whoever started them, and how many of them imported a framework.
    ranks: int = 0
    framework_processes: int = 0
    # Modules that it looked for, and did not find.
    absent_modules: list[str] = field(default_factory=list)
    # For each file that it looked for and did not read, whether it was there.
    looked_for: dict[str, bool] = field(default_factory=dict)
    # A hash of the names in each folder that it listed.
    listings: dict[str, str] = field(default_factory=dict)
    # Those of the variables that steer the interpreter and its libraries, as far as they were set.
    speed_variables: dict[str, str] = field(default_factory=dict)
    # Files that its code names, and that it did not load.
    unused_code: list[str] = field(default_factory=list)
    # Variables that its job had otherwise than the workflow, so that they say nothing about the next job.
    job_variables: list[str] = field(default_factory=list)
    # The top-level packages that it imported from outside the library folders. None from earlier releases.
    source_packages: list[str] | None = None


@dataclass
class Run:
    """How a run's processes ended. Whether its numbers are valid is judged from the log, at extraction."""

    status: Status
    # The diagnostic as a sentence, for people who read run.json.
    reason: str = ""
    started: str = ""
    ended: str = ""
    invocation: str = ""
    command: str = ""
    # How its processes were made: exec, or fork for a warm start.
    start: str = "exec"
    # Of the warm parent: part of `startup_time`, and not of `wall_time`.
    import_time: float | None = None
    exit_code: int | None = None
    wall_time: float | None = None
    cpu_memory_peak: float | None = None
    gpu_memory_peak: float | None = None
    gpu_utilization: float | None = None
    energy: float | None = None
    # The run's GPUs on which someone else's process was seen.
    shared_gpus: list[str] = field(default_factory=list)
    # Those that heat or their power supply slowed down, each with the cause.
    throttled_gpus: list[str] = field(default_factory=list)
    # Those that had memory errors which ECC could not correct.
    corrupted_gpus: list[str] = field(default_factory=list)
    # In percent of its time: how long its threads waited behind other processes, and what a hypervisor kept.
    other_load: float | None = None
    steal: float | None = None
    job_id: str = ""
    # Whether it ran on ssh hosts: see `Pool.origin`.
    origin: str = ""
    oversubscribed: bool = False
    processes: list[dict[str, Any]] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    hardware: dict[str, Any] = field(default_factory=dict)
    software: dict[str, str] = field(default_factory=dict)
    inherited_env: dict[str, str] = field(default_factory=dict)
    tuning: dict[str, str] = field(default_factory=dict)
    # What it depended on beyond its cell's identity: see provenance/.
    variables: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    # Those of its code that were written to while it ran.
    written: list[str] = field(default_factory=list)
    # The library folder of each top-level module that it loaded from one.
    imports: dict[str, str] = field(default_factory=dict)
    # None in the runs of earlier releases.
    loaded: Loaded | None = None
    # The size of its log when it ended, without NULs at its end. By this a log that was half copied is known.
    log_bytes: int = 0
    # Where in its log a secret stands, and its length, so that any later report can mask it.
    secrets: list[tuple[int, int]] = field(default_factory=list)
    git: dict[str, str] = field(default_factory=dict)
    # A hash of each file in its inputs, unless there are many.
    inputs: dict[str, str] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    # Only earlier releases stored these.
    warnings: list[str] = field(default_factory=list)
    # Why its ranks trained apart, if they did. None in the runs of earlier releases.
    unsynchronised: str | None = None
    # Whether its command called the clock, through `trainmark.timed` or a hook.
    timed: bool = False
    # The shapes of the inputs of most timed steps, as a hook saw them.
    step_shapes: str = ""
    # Why a hook could not time the loop.
    loop_problem: Diagnostic | None = None
    # Under 0, the clock could stop within a cycle, and turns left steps out and hid waits for storage.
    clock_method: int = 0
    # Shared by the runs that one paired job started. Those of them that took turns are paired.
    session: str = ""
    turns: int = 0
    # Why it ran by itself, where that was its partners' doing.
    unpaired: str = ""
    # Why its status is not OK.
    diagnostic: Diagnostic | None = None

    def __post_init__(self) -> None:
        self.status = Status(self.status)
        self.reason = self.reason or str(self.diagnostic or "")

    def with_status(self, status: Status, diagnostic: Diagnostic | None) -> "Run":
        return replace(self, status=status, diagnostic=diagnostic, reason="")


def hardware_models(hardware: Mapping[str, Any]) -> str:
    """Name what tells one kind of machine from another: processor, GPU and a changed power limit."""
    return ", ".join(filter(None, (hardware.get(part) for part in ("cpu", "gpu", "gpu_power_limit"))))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def is_settled(run: Run | None, spec: Spec) -> bool:
    """Tell whether a run is a stored result, and so is not tried again."""
    return run is not None and (
        run.status is Status.OK or (run.status in spec.expect and not raised_limit(run, spec))
    )


def raised_limit(run: Run, spec: Spec) -> str:
    """Return the name of the limit that ended the run, if that limit is higher now."""
    limit = run.diagnostic.fields.get("limit", "") if run.diagnostic else ""
    name: str = limit or ("mem_mb" if run.status is Status.OOM else "")
    then = run.limits.get(name, math.inf)
    now = spec.limits.get(name, 0 if name in SCHEDULER_LIMITS else math.inf)
    return name if now > then else ""


def outputs_of(runs: Collection[Run]) -> set[str]:
    """Return the files that these runs make themselves.

    A script that one run saw change was more likely edited.
    """
    met = Counter(name for run in runs for name in run.code)
    written = Counter(name for run in runs for name in run.written)
    always = {name for name, count in written.items() if count >= met[name]}
    return {name for name in always if written[name] > 1 or not name.endswith((".py", ".sh"))}
