"""The files that one invocation's stages leave for each other, in its scratch folder."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from trainmark.common.files import write_atomically
from trainmark.common.metric import Metric
from trainmark.common.store import Run, Spec

RUN_COLUMNS = [
    "benchmark", "cell", "repeat", "status", "reason", "metric", "value", "unit",
    "started", "ended", "hosts", "log",
]  # fmt: skip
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


class Entry(BaseModel):
    """A cell as one benchmark asks for it."""

    benchmark: str
    spec: Spec
    repeats: int
    metrics: dict[str, Metric]
    # The settings and params as they appear in the tables.
    columns: dict[str, str]
    skip_reason: str = ""

    @property
    def cell(self) -> str:
        return self.spec.cell


class Plan(_File):
    name = "plan.json"

    entries: list[Entry]
    # One for each strategy. They run only when asked for, and the report shows the stored ones.
    conformance: list[Entry] = []
    # The strategies that this invocation checks, in the place of running the benchmarks.
    checking: list[str] = []
    strict: bool
    notices: list[Notice]
    hardware: dict[str, Any]
    inherited_env: dict[str, str]

    @property
    def setting_columns(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.columns))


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
    earlier_attempts: int = 0
    log_tail: str = ""
    layers: list[LayerTime] = []
    traces: list[Path] = []
    course: Course = Course()


class Extraction(_File):
    name = "extraction.json"

    runs: list[RunDetail]
    conformance: list[Conformance] = []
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


class Analysis(_File):
    name = "analysis.json"

    series: list[Series]
    diagnoses: list[Diagnosis] = []
    notices: list[Notice]


class Conclusion(_File):
    """What the terminal shows at the end, and whether the exit status is zero."""

    name = "conclusion.json"

    text: str
    passed: bool
