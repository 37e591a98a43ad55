"""The plan: the cells that a config asks for, as plan.json stores them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainmark.schema.columns import WORK_COLUMNS
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.fastest import Contender, Standing
from trainmark.schema.files import log_path
from trainmark.schema.metric import LogWarning, Metric
from trainmark.schema.nodes import Host, Trial
from trainmark.schema.spec import Spec


@dataclass(frozen=True)
class Notice:
    """A fact that the reader of a number should know, and that is no failure."""

    benchmark: str
    diagnostic: Diagnostic
    cell: str = ""
    # This is set if the notice is about one run alone.
    repeat: int | None = None
    # Whether it belongs at the top of the report.
    is_finding: bool = False

    @property
    def text(self) -> str:
        return str(self.diagnostic)


@dataclass(frozen=True)
class Bound:
    """The limits that one of the `checks` sets for a metric."""

    metric: str
    min: float | None = None
    max: float | None = None
    # The position of its check among the benchmark's, since two checks may have the same limits.
    position: int = 0

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are given, under the keys `least` and `most`."""
        both = {"least": self.min, "most": self.max}
        return {word: limit for word, limit in both.items() if limit is not None}


@dataclass(frozen=True)
class Precision:
    """Repeats are added until each interval lies within this share of its value."""

    within: float
    min: int
    max: int


@dataclass(frozen=True)
class ForecastRequest:
    workers: list[int]
    samples: float | None = None
    # The price of one worker for one hour.
    price: float | None = None


@dataclass(frozen=True)
class Search:
    """A search for the largest batch size that fits. Until it has ended, its cell is the next probe."""

    low: int
    high: int
    # The ids of the cells that were tried, in that order.
    probes: tuple[str, ...] = ()
    # This is 0 until the probes agree. The cell then has this size, and all its repeats.
    largest: int = 0
    nothing_fits: bool = False


@dataclass
class PlannedCell:
    """A cell as one benchmark asks for it."""

    benchmark: str
    spec: Spec
    repeats: int
    metrics: dict[str, Metric]
    # The settings and params as they appear in the tables.
    columns: dict[str, str]
    skip_reason: Diagnostic | None = None
    require: list[str] = field(default_factory=list)
    forbid: list[str] = field(default_factory=list)
    checks: list[Bound] = field(default_factory=list)
    # What has changed since its stored runs were measured, if they are not to be measured again.
    changes: list[Diagnostic] = field(default_factory=list)
    # Where Horovod will lie, if it has yet to be built.
    awaited_build: Path | None = None
    # For logs that exist already: the file of each repeat.
    files: dict[int, Path] = field(default_factory=dict)
    # If this is set, `repeats` is the number reached so far.
    precision: Precision | None = None
    # Further repeats, in which it was the partner of a cell that was added or edited.
    partner_repeats: list[int] = field(default_factory=list)
    # For the following, zero and empty mean that the config does not give them.
    label: str = ""
    flops_per_sample: float = 0
    peak_tflops: float = 0
    # For a command, the work of the built-in cells that it is ranked with.
    joined_work: tuple[str, ...] = ()
    format_warnings: list[LogWarning] = field(default_factory=list)
    forecast: ForecastRequest | None = None
    search: Search | None = None
    fastest: Contender | None = None
    # This is set only in a report of several folders.
    machine: str = ""

    @property
    def repeat_numbers(self) -> list[int]:
        return list(self.files or [*range(1, self.repeats + 1), *self.partner_repeats])

    @property
    def is_only_tried(self) -> bool:
        """Whether it gets short trials and no figure, as all cells of `find_fastest` do but the winner."""
        return self.fastest is not None and self.fastest.standing is not Standing.WINNER

    @property
    def work(self) -> tuple[str, ...]:
        """The benchmark, model and data. Only cells that share these are ranked together, and paired."""
        return self.joined_work or (self.benchmark, *(self.columns.get(name, "") for name in WORK_COLUMNS))

    def log(self, repeat: int) -> Path:
        return self.files[repeat] if self.files else log_path(self.id, repeat)

    @property
    def id(self) -> str:
        return self.spec.cell


@dataclass
class PlannedAcceptance:
    """What `trainmark accept` has planned. With the runs' readings, this gives its verdicts again."""

    # Every host that was asked for, with those that could not be reached.
    hosts: list[Host]
    # By the id of its cell.
    trials: dict[str, Trial] = field(default_factory=dict)


@dataclass(kw_only=True)
class Plan:
    cells: list[PlannedCell]
    # The check of each strategy. They run only when asked for, and the report shows the stored ones.
    conformance: list[PlannedCell] = field(default_factory=list)
    # The strategies that this invocation checks, in the place of running the benchmarks.
    checking: list[str] = field(default_factory=list)
    strict: bool
    gate: bool = False
    allow_missing: bool = False
    rerun_stale: bool = True
    notices: list[Notice]
    # The hardware of this machine. It is empty if the runs go to a cluster.
    hardware: dict[str, Any]
    # The nodes of the allocation, or the ssh hosts, if the runs go to a pool.
    hosts: list[str] = field(default_factory=list)
    baseline: Path | None = None
    inherited_env: dict[str, str]
    # The command line that started the workflow, for advice. It ends in the values of its --config.
    command: str = ""
    acceptance: PlannedAcceptance | None = None

    @property
    def setting_columns(self) -> list[str]:
        return list(dict.fromkeys(name for planned in self.cells for name in planned.columns))
