"""The files that one invocation's stages leave for each other, in its scratch folder."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from trainmark.schema.files import write_atomically
from trainmark.schema.metric import Metric
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.store import FORMAT_VERSION, log_path

RUN_COLUMNS = [
    "benchmark", "cell", "repeat", "status", "reason", "metric", "value", "unit",
    "started", "ended", "hosts", "log",
]  # fmt: skip
# After the settings, so that a runs.csv is all that a comparison needs.
PROVENANCE_COLUMNS = ["better", "hardware", "software"]
# The last column of runs.csv and summary.csv. It takes the second name where a param has the first.
WARNINGS_COLUMNS = ("warnings", "trainmark_warnings")
SUMMARY_COLUMNS = [
    "benchmark", "cell", "status", "reason", "metric", "unit", "n", "value", "ci_low", "ci_high",
]  # fmt: skip
LAYER_COLUMNS = [
    "benchmark", "cell", "position", "layer", "type", "parameters", "unit", "n",
    "forward_time", "forward_ci_low", "forward_ci_high",
    "backward_time", "backward_ci_low", "backward_ci_high",
]  # fmt: skip


class _File(BaseModel):
    name: ClassVar[str]

    def write(self, folder: Path) -> None:
        write_atomically(folder / self.name, self.model_dump_json())

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / cls.name).read_bytes())


class Notice(BaseModel, frozen=True):
    """Something that the reader of a number should know, short of a failure."""

    benchmark: str
    text: str
    cell: str = ""
    # If it is about one run alone.
    repeat: int | None = None
    # Whether it belongs at the top of the report.
    is_finding: bool = False


class Bound(BaseModel):
    metric: str
    min: float | None = None
    max: float | None = None


class Entry(BaseModel):
    """A cell as one benchmark asks for it."""

    benchmark: str
    spec: Spec
    repeats: int
    metrics: dict[str, Metric]
    # The settings and params as they appear in the tables.
    columns: dict[str, str]
    skip_reason: str = ""
    require: list[str] = []
    forbid: list[str] = []
    checks: list[Bound] = []
    # What is different now from when its stored runs were measured.
    changes: list[str] = []
    # Where Horovod will lie, if it has yet to be built.
    awaited_build: Path | None = None
    # For logs that exist already: the file of each repeat.
    files: dict[int, Path] = {}

    @property
    def repeat_numbers(self) -> list[int]:
        return list(self.files or range(1, self.repeats + 1))

    def log(self, repeat: int) -> Path:
        return self.files[repeat] if self.files else log_path(self.cell, repeat)

    @property
    def cell(self) -> str:
        return self.spec.cell


class Plan(_File):
    name = "plan.json"

    format_version: int = FORMAT_VERSION
    entries: list[Entry]
    # One for each strategy. They run only when asked for, and the report shows the stored ones.
    conformance: list[Entry] = []
    # The strategies that this invocation checks, in the place of running the benchmarks.
    checking: list[str] = []
    strict: bool
    gate: bool = False
    rerun_stale: bool = False
    notices: list[Notice]
    # Of this machine; empty if the runs go to a cluster.
    hardware: dict[str, Any]
    baseline: Path | None = None
    inherited_env: dict[str, str] | None

    @property
    def setting_columns(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.columns))

    @property
    def warnings_column(self) -> str:
        return WARNINGS_COLUMNS[WARNINGS_COLUMNS[0] in self.setting_columns]


class LayerTime(BaseModel):
    position: int
    layer: str
    type: str
    parameters: int
    forward_time: float
    backward_time: float


class Course(BaseModel):
    """How a built-in run went over its timed seconds."""

    # End, length, samples per second, workers and loss of each stretch of steps.
    stretches: list[tuple[float, float, float, int, float]] = []
    # When each recovery ended, and how long it took.
    recoveries: list[tuple[float, float]] = []
    # For each validation metric, pairs of time and value.
    validation: dict[str, list[tuple[float, float]]] = {}
    # Milliseconds, by percentile.
    step_times: dict[int, float] = {}
    # The host and device of each worker.
    workers: dict[int, str] = {}


class Conformance(BaseModel):
    strategy: str
    where: str
    status: str
    reason: str = ""
    measured: str = ""
    # For each check, whether it passed in every process, and what was seen.
    checks: dict[str, tuple[bool, str]] = {}


class RunDetail(BaseModel):
    """What the report needs of a run besides its rows in runs.csv."""

    benchmark: str
    cell: str
    repeat: int
    status: str
    reason: str = ""
    record: Run | None = None
    # The status of each.
    earlier_attempts: list[str] = []
    log_tail: str = ""
    # How many printed values its throughput was reduced from.
    throughput_matches: int = 0
    layers: list[LayerTime] = []
    traces: list[Path] = []
    course: Course = Course()


class PastResult(BaseModel):
    """A stored cell with the settings of a planned one, whatever its tag and software."""

    benchmark: str
    planned_cell: str
    started: str
    tag: str
    software: dict[str, str]
    samples: dict[str, list[float]]


class Extraction(_File):
    name = "extraction.json"

    # With its secrets masked, like all the rest. Later stages use no other.
    plan: Plan
    runs: list[RunDetail]
    conformance: list[Conformance] = []
    history: list[PastResult] = []
    notices: list[Notice]


class Series(BaseModel):
    """Cells that differ only in their worker count; the first is the baseline."""

    benchmark: str
    cells: list[str]


class Diagnosis(BaseModel):
    benchmark: str
    cell: str
    # One of input, compute, communication and waiting; empty if nothing stands out.
    cause: str
    text: str
    # The points of scaling efficiency that each cause took. Empty without a baseline.
    lost: dict[str, float] = {}


class CheckResult(BaseModel):
    benchmark: str
    cell: str
    bound: Bound
    # passed, failed, or skipped with its cell
    verdict: str
    value: float | None = None
    # Whether the bound lies inside the value's interval.
    is_close: bool = False


class Change(BaseModel):
    """One cell, before and after."""

    label: str
    # faster, slower, same, inconclusive, broken or missing
    verdict: str = "inconclusive"
    remark: str = ""
    old: float | None = None
    new: float | None = None
    unit: str = ""
    repeats: tuple[int, int] = (0, 0)
    # New over old, and the ends of its 90% interval.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    # The smallest slowdown that these repeats would catch four times in five.
    detectable: float | None = None


class Comparison(BaseModel):
    title: str
    metric: str = "throughput"
    threshold: float = 0.05
    changes: list[Change] = []
    differences: list[str] = []
    warnings: list[str] = []
    # Why there are no changes.
    obstacle: str = ""
    # Whether the obstacle may hide a regression.
    blocks_gate: bool = False

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.verdict in ("broken", "slower")]

    def count(self, *verdicts: str) -> int:
        return sum(change.verdict in verdicts for change in self.changes)


class Analysis(_File):
    name = "analysis.json"

    series: list[Series]
    diagnoses: list[Diagnosis] = []
    checks: list[CheckResult] = []
    comparisons: list[Comparison] = []
    notices: list[Notice]


class Conclusion(_File):
    """What the terminal shows at the end, and whether the exit status is zero."""

    name = "conclusion.json"

    text: str
    passed: bool
