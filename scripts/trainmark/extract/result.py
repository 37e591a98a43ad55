"""What extraction finds in the stored runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Notice, Plan
from trainmark.schema.probes import ProbeFindings
from trainmark.schema.profile import StepProfile
from trainmark.schema.run import Run
from trainmark.schema.status import Status

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass
class LayerTime:
    position: int
    layer: str
    type: str
    parameters: int
    forward_time: float
    backward_time: float


@dataclass
class Timeline:
    """How a built-in run went over its timed seconds."""

    # End, length, samples per second, workers and loss of each timed interval.
    intervals: list[tuple[float, float, float, int, float]] = field(default_factory=list)
    # When each recovery ended, and how long it took.
    recoveries: list[tuple[float, float]] = field(default_factory=list)
    # For each validation metric, pairs of time and value.
    validation: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    # Milliseconds, by percentile.
    step_times: dict[int, float] = field(default_factory=dict)
    # The host and device of each worker.
    workers: dict[int, str] = field(default_factory=dict)


@dataclass
class Conformance:
    """How one strategy did in the checks that it trains correctly."""

    strategy: str
    where: str
    status: Status
    # Why it has that status.
    diagnostic: Diagnostic | None = None
    measured: str = ""
    # For each check, whether it passed in every process, and what was seen.
    checks: dict[str, tuple[bool, str]] = field(default_factory=dict)

    @property
    def reason(self) -> str:
        return str(self.diagnostic or "")


@dataclass
class RunDetail:
    """What the report needs of a run besides its rows in runs.csv."""

    benchmark: str
    cell: str
    repeat: int
    status: Status
    # Why it has that status.
    diagnostic: Diagnostic | None = None
    record: Run | None = None
    # The status of each attempt at this repeat that was set aside.
    earlier_attempts: list[Status] = field(default_factory=list)
    log: str = ""
    log_tail: str = ""
    # How many printed values its throughput was reduced from.
    throughput_matches: int = 0
    layers: list[LayerTime] = field(default_factory=list)
    traces: list[Path] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)
    step_profile: StepProfile | None = None
    # Of a run of probes.
    findings: ProbeFindings | None = None

    @property
    def printed_nothing(self) -> bool:
        """Tell whether its log is known to be empty, which only the record of our own runner can say."""
        record = self.record
        return bool(record and record.wall_time is not None and not (record.log_bytes or self.log_tail))

    @property
    def reason(self) -> str:
        return str(self.diagnostic or "")


@dataclass
class PastResult:
    """A stored cell with the settings of a planned one, whatever its tag and software."""

    benchmark: str
    planned_cell: str
    stored_cell: str
    started: str
    tag: str
    software: dict[str, str]
    samples: dict[str, list[float]]
    units: dict[str, str]
    # The models of its processor and GPU.
    hardware: str
    # All that is known of the circumstances of its runs, such as commit, driver and host.
    facts: dict[str, str]
    packages: dict[str, str]
    # One that has failed has no samples.
    status: Status = Status.OK
    reason: str = ""
    # The path of the log that shows why it failed.
    log: str = ""

    @property
    def has_failed(self) -> bool:
        return self.status is not Status.OK


@dataclass
class Probe:
    """A size that a search has tried."""

    benchmark: str
    planned_cell: str
    stored_cell: str
    batch_size: int
    fits: bool
    # The value and unit of each metric, from a single run.
    numbers: dict[str, tuple[float, str]]


@dataclass
class Extraction:
    """All that was read for a plan, with its secrets masked. Later stages use this plan, and no other."""

    plan: Plan
    # A row for each run and metric, with the columns of runs.csv. All are text, but `repeat` and `value`.
    runs: "DataFrame"
    details: list[RunDetail]
    conformance: list[Conformance]
    history: list[PastResult]
    notices: list[Notice]
    probes: list[Probe] = field(default_factory=list)
    # The runs of the plan's baseline, or why they cannot be read.
    baseline: "DataFrame | str" = ""
