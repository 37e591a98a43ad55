"""How one number is read from a log."""

import re
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from trainmark.schema.choices import one_of

Reduce = Literal[
    "average", "last", "first", "total", "min", "max", "range", "median", "p50", "p90", "p99", "count"
]
AcrossRanks = Literal["first", "sum", "mean", "max", "pool"]
Better = Literal["higher", "lower"]

# Measured by the runner, or derived from other metrics, and so never read from a log.
RUNNER_UNITS = {
    "wall_time": "s",
    "cpu_memory_peak": "MiB",
    "gpu_memory_peak": "MiB",
    "gpu_utilization": "%",
    "energy": "J",
}
DERIVED_UNITS = {"speedup": "x", "scaling_efficiency": "%"}


def check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


class Metric(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    pattern: str
    reduce: Annotated[Reduce, BeforeValidator(one_of(get_args(Reduce), mean="average", sum="total"))] = (
        "average"
    )
    unit: str = ""
    scale: float = 1.0
    better: Annotated[Better, BeforeValidator(one_of(get_args(Better)))] | None = None
    skip: int = Field(default=0, ge=0)
    # More matches than this mean that the log is not what the pattern expects.
    most: int | None = Field(default=None, ge=1)
    optional: bool = False
    across_ranks: Annotated[AcrossRanks, BeforeValidator(one_of(get_args(AcrossRanks)))] | None = None
    per_worker: bool = False
    rank_prefix: bool | None = None
    # Only the first line that matches after each line with this pattern counts.
    after: Annotated[str, AfterValidator(check_regex)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_pattern(cls, data: object) -> object:
        return {"pattern": data} if isinstance(data, str) else data

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str) -> str:
        compiled = re.compile(check_regex(pattern))
        if compiled.groups > 1 and "value" not in compiled.groupindex:
            raise ValueError(
                f"the pattern has {compiled.groups} groups. Mark the number with (?P<value>...), "
                "or write the others as (?:...)"
            )
        return pattern

    @model_validator(mode="after")
    def _check_totals(self) -> "Metric":
        if self.per_worker and self.across_ranks == "sum":
            raise ValueError("per_worker and across_ranks: sum would both add up the workers. Keep one")
        return self
