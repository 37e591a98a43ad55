"""Checks a metric as a user gives it."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, model_validator

from trainmark.plan.choices import choice
from trainmark.schema.metric import Metric

_REDUCTIONS = "average last first total min max range median p50 p90 p99 count".split()  # noqa: SIM905


def check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _one_group(pattern: str) -> str:
    compiled = re.compile(check_regex(pattern))
    if compiled.groups > 1 and "value" not in compiled.groupindex:
        raise ValueError(
            f"the pattern has {compiled.groups} groups. Mark the number with (?P<value>...), "
            "or write the others as (?:...)"
        )
    return pattern


class MetricKeys(BaseModel, extra="forbid", allow_inf_nan=False):
    pattern: Annotated[str, AfterValidator(_one_group)]
    reduce: Annotated[str, *choice(_REDUCTIONS, mean="average", sum="total")] = Metric.reduce
    unit: str = Metric.unit
    scale: float = Metric.scale
    better: Annotated[str, *choice(["higher", "lower"])] | None = None
    skip: int = Field(default=Metric.skip, ge=0)
    most: int | None = Field(default=None, ge=1)
    optional: bool = Metric.optional
    across_ranks: Annotated[str, *choice(["first", "sum", "mean", "max", "pool"])] | None = None
    per_worker: bool = Metric.per_worker
    rank_prefix: bool | None = None
    after: Annotated[str, AfterValidator(check_regex)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_pattern(cls, data: object) -> object:
        return {"pattern": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check_totals(self) -> "MetricKeys":
        if self.per_worker and self.across_ranks == "sum":
            raise ValueError("per_worker and across_ranks: sum would both add up the workers. Keep one")
        return self

    def metric(self) -> Metric:
        return Metric(**dict(self))
