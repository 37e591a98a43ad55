"""Checks a metric as a user gives it."""

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, model_validator

from trainmark.config.choices import Accepts, choice
from trainmark.config.metrics.fields import field_keys
from trainmark.config.metrics.formats import format_names, load_format
from trainmark.config.metrics.kinds import with_default_reduce
from trainmark.config.metrics.units import conversion, is_time
from trainmark.schema.metric import Metric

_REDUCTIONS = "average harmonic last first total min max range median p50 p90 p99 count".split()  # noqa: SIM905


def check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _one_group(pattern: str) -> str:
    compiled = re.compile(check_regex(pattern))
    if compiled.groups > 1 and "value" not in compiled.groupindex and not _is_of_a_format(pattern):
        raise ValueError(
            f"the pattern has {compiled.groups} groups. Mark the number with (?P<value>...), "
            "or write the others as (?:...)"
        )
    return pattern


def _run(value: int | str) -> str:
    if not re.fullmatch(r"[1-9]\d{0,8}|last|all", run := str(value).strip().lower()):
        raise ValueError("give the number of a run, from 1, or last, or all")
    return run


def _is_of_a_format(pattern: str) -> bool:
    return any(
        each.pattern == pattern for name in format_names() for each in load_format(name).metrics.values()
    )


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("the text is empty")
    return " ".join(text.strip().splitlines())


def _condition(text: str) -> str:
    if not re.fullmatch(r"\s*[^=\s][^=]*=.*", text):
        raise ValueError("give a field and its value, as in `where: mode=train`")
    return _filled(text)


_Regex = Annotated[str, AfterValidator(check_regex), Accepts("a regular expression")]


class MetricKeys(BaseModel, extra="forbid", allow_inf_nan=False):
    # Without these two, the keys change a format's metric.
    pattern: Annotated[str, AfterValidator(_one_group), Accepts("a regular expression")] | None = Field(
        default=None,
        description="What to look for in each line of the log. The number is the pattern's one "
        "group, or the group named `value`. Groups named `step` and `epoch` say [where the run "
        "is](commands.md#restarts-and-several-runs).",
    )
    field: Annotated[str, AfterValidator(_filled)] | None = Field(
        default=None,
        description="Instead of `pattern`: a [CSV column, a dotted JSON key or a TensorBoard "
        "tag](fields.md).",
    )
    where: Annotated[str, AfterValidator(_condition)] | None = Field(
        default=None, description="With `field`: read only the records with this value, as in `mode=train`."
    )
    file: Annotated[str, AfterValidator(_filled)] | None = Field(
        default=None,
        description="Read a [file that the command writes](fields.md) instead of its log, such as "
        "`{run_dir}/metrics.csv`.",
    )
    reduce: Annotated[str, *choice(_REDUCTIONS, mean="average", sum="total")] | None = Field(
        default=None,
        description="How the matches become one number. [By "
        "default](commands.md#how-values-are-reduced) a rate is `harmonic`, a loss or accuracy is "
        "`last`, and anything else is `average`.",
    )
    unit: str = Field(
        default=Metric.unit,
        description="The unit to show. If it is a unit of time, a match with another, such as "
        "`950ms`, is converted.",
    )
    scale: float = Field(default=Metric.scale, description="A factor by which the number is multiplied.")
    better: Annotated[str, *choice(["higher", "lower"])] | None = Field(
        default=None, description="Which direction is an improvement."
    )
    skip: int | None = Field(
        default=None,
        ge=0,
        description="The number of matches to leave out at the start. By default that is the "
        "[warm-up](commands.md#warm-up), or none if you give `reduce`.",
    )
    most: int | None = Field(default=None, ge=1, description="More matches than this are an error.")
    optional: bool = Field(
        default=Metric.optional, description="A run whose log lacks this metric is still `ok`."
    )
    across_ranks: Annotated[str, *choice(["first", "sum", "mean", "max", "pool"])] | None = Field(
        default=None,
        description="How the ranks' numbers are combined, after each rank's lines are reduced. "
        "The default, `first`, takes the lowest rank. `pool` reduces the lines of all ranks "
        "together.",
    )
    per_worker: bool | None = Field(
        default=None,
        description="Whether the number is one worker's. `true` multiplies it by `workers`, or "
        "divides a `throughput` that is a time. `false` says that it is the total. By default "
        "[the log decides](commands.md#one-workers-rate-or-the-total).",
    )
    rank_prefix: bool | None = Field(
        default=None, description="The benchmark's `rank_prefix`, for this metric alone."
    )
    run: Annotated[int | str, AfterValidator(_run), Accepts("a number from 1, `last` or `all`")] | None = (
        Field(
            default=None,
            description="Which of [several runs](commands.md#restarts-and-several-runs) in one log is read.",
        )
    )
    restart: _Regex | None = Field(
        default=None, description="A line that the program prints whenever it starts."
    )
    after: _Regex | None = Field(
        default=None, description="Count only the first match after each line with this pattern."
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_pattern(cls, data: object) -> object:
        return {"pattern": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> "MetricKeys":
        if self.pattern is not None and self.field:
            raise ValueError("give either a pattern or a field")
        if self.stands_alone:
            check_metric(self.metric(""))
        return self

    @property
    def stands_alone(self) -> bool:
        return self.pattern is not None or self.field is not None

    def metric(self, name: str, earlier: Metric | None = None) -> Metric:
        """Return the metric. Without a pattern of its own, it changes the given keys of a format's."""
        keys = self.model_dump(exclude_unset=True, exclude_none=True)
        if earlier and not self.field and self.pattern in (None, earlier.pattern):
            keys.pop("pattern", None)
            if self.reduce or self.skip is not None:
                keys["finds_warm_up"] = False
            return _overridden(earlier, keys | ({"reduce_is_default": False} if self.reduce else {}))
        if not self.stands_alone:
            raise ValueError("'pattern' is missing. Give one, or a field")
        metric = Metric(**keys | (field_keys(self.field, self.where) if self.field else {}))
        return metric if self.reduce else with_default_reduce(name, metric, has_skip=self.skip is not None)


def _overridden(metric: Metric, keys: dict[str, Any]) -> Metric:
    """Apply the keys to each variant. A unit converts the number, and a scale applies to it as printed."""
    scale = metric.scale
    if "scale" in keys:
        scale = keys["scale"] * (scale if metric.divide_by else 1)
    elif "unit" in keys and not metric.captures_unit:
        scale *= conversion(metric.unit, keys["unit"]) or 1
    otherwise = metric.otherwise and _overridden(metric.otherwise, keys)
    return replace(replace(metric, **keys), scale=scale, otherwise=otherwise)


def check_metric(metric: Metric) -> None:
    for each in metric.alternatives:
        if each.where and not each.field:
            raise ValueError("where chooses the records of a field. Leave it out beside a pattern")
        if each.field and (each.after or each.restart):
            raise ValueError("after and restart are for patterns. Choose a field's records with where")
        if each.per_worker and each.across_ranks == "sum":
            raise ValueError("per_worker and across_ranks: sum would both add up the workers. Keep one")
        if each.reduce == "harmonic" and is_time(each.unit):
            raise ValueError(f"harmonic is for rates, and {each.unit} is a time. Use reduce: average")
