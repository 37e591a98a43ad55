"""The mappings that make up a config. The keys of settings come from their declarations.

A setting that is left out stays unset, so that an outer level can supply it.
"""
# ruff: noqa: RUF012 (pydantic copies defaults)

from typing import Annotated, Any

from pydantic import Field, model_validator

from trainmark.config import values as v
from trainmark.config.hosts import Hosts
from trainmark.config.metrics.keys import MetricKeys
from trainmark.config.models import model_of
from trainmark.config.settings import SETTINGS
from trainmark.config.values import Keys
from trainmark.config.values import SearchKeys as SearchKeys
from trainmark.system import placeholders

# The settings that can vary within a grid.
Axes: Any = model_of("Axes", (each for each in SETTINGS.values() if each.axis))
# What defaults, a benchmark and a case can all give to a cell.
Shared: Any = model_of("Shared", (each for each in SETTINGS.values() if not each.axis and each.in_case), Axes)
_OutsideCases: Any = model_of(
    "OutsideCases", (each for each in SETTINGS.values() if not each.in_case), Shared
)
# In a case, these names mean the setting even if a param has them too. For any other name the param counts,
# so that a new setting does not change what an existing config runs.
_NEVER_A_BARE_PARAM = {
    "device", "workers", "gpus", "nodes", "workers_per_node", "threads", "batch_size", "global_batch_size",
    "seed", "env", "tag", "environment", "partition", "constraint", "nodelist",
}  # fmt: skip


class ReadingKeys(Keys):
    metrics: dict[v.MetricName, MetricKeys] = {}
    format: v.FormatName | None = None
    require: v.Many[v.Regex] = []
    forbid: v.Many[v.Regex] = []
    rank_prefix: bool | None = None


class Case(Shared, ReadingKeys):  # type: ignore[misc]
    label: v.FilledText | None = None


class Check(Keys):
    metric: v.FilledText
    where: dict[str, v.Many[v.Text]] = {}
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> "Check":
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(
                f"min {self.min:.15g} is above max {self.max:.15g}, so no value could pass. Swap them"
            )
        return self


class EnvironmentKeys(Keys):
    python: v.FilledText | None = None
    prefix: v.ShellWords | None = None
    image: v.FilledText | None = None
    inputs: v.Many[v.FilledText] = []


class RepeatKeys(Keys):
    within: v.Share
    min: Annotated[v.Repeats, Field(ge=2)] = 3
    max: v.Repeats = 30

    @model_validator(mode="after")
    def _check(self) -> "RepeatKeys":
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}. Raise max, or lower min")
        return self

    @classmethod
    def fixed(cls, count: int) -> "RepeatKeys":
        return cls.model_construct(within=0.0, min=count, max=count)


_Repeats = Annotated[RepeatKeys, v.number_or_keys(v.Repeats, RepeatKeys, RepeatKeys.fixed)]


class ForecastKeys(Keys):
    workers: v.Axis[v.Workers]
    samples: v.Positive | None = None
    price: v.Positive | None = None


class FastestKeys(Keys):
    budget: v.Duration


class Defaults(_OutsideCases, ReadingKeys):  # type: ignore[misc]
    repeats: _Repeats | None = None


class Benchmark(Defaults):
    name: v.FilledText
    cases: v.Many[Case] = []
    exclude: v.Many[Axes] = []
    checks: v.Many[Check] = []
    forecast: ForecastKeys | None = None
    find_fastest: FastestKeys | None = None
    logs: v.Many[v.FilledText] = []
    tasks: v.FilledText | None = None
    task: v.Many[v.FilledText] = []
    throughput_metric: v.FilledText | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_params(cls, data: object) -> object:
        """Let a case or an exclusion say `{lr: 0.1}` for `{params: {lr: 0.1}}`."""
        if not isinstance(data, dict) or not isinstance(declared := data.get("params", {}), dict):
            return data
        used = placeholders.names_in(str(data.get("command", "")))
        names = (used | set(declared)) - _NEVER_A_BARE_PARAM

        def nested(point: object) -> object:
            if isinstance(point, list):
                return [nested(each) for each in point]
            if not isinstance(point, dict) or "params" in point or names.isdisjoint(point):
                return point
            params = {key: value for key, value in point.items() if key in names}
            return {key: value for key, value in point.items() if key not in names} | {"params": params}

        return data | {key: nested(data[key]) for key in ("cases", "exclude") if key in data}


class Config(Keys):
    benchmarks: list[Benchmark] = Field(
        min_length=1,
        description="a list; each has a unique `name`, and a [`model`](training.md), "
        "a [`command`](commands.md), a [`probe`](probes.md), or [`logs` or `tasks`](logs.md); "
        "and maybe [`checks`](comparing.md#checks), a [`forecast`](questions.md#what-will-it-cost) "
        "and [`find_fastest`](fastest.md)",
    )
    defaults: Defaults = Field(
        default_factory=Defaults.model_construct,
        description="settings for every benchmark that they apply to",
    )
    environments: dict[str, EnvironmentKeys] = Field(
        default_factory=dict,
        description="other [interpreters and containers](config.md#environments), by name",
    )
    # `--config` can override each key that has a plain default.
    repeats: _Repeats = Field(
        5,
        validate_default=True,
        description="runs of each cell, or [`{within: 2%}`](precision.md#repeats-until-it-is-known) "
        "for as many as that interval takes; a benchmark can set its own",
    )
    tag: v.Text = Field(
        "",
        description="the tag of the whole run. It follows each cell's own `tag`, and `compare`, `list` and "
        "`clean` match it whole",
    )
    hosts: Hosts = Field(
        [], description="the [ssh hosts](hosts.md) to run on: a list, or the path of a hostfile"
    )
    baseline: v.FilledText | None = Field(None, description="earlier results to [compare](comparing.md) with")
    gate: bool = Field(
        False,
        description="a [regression](comparing.md#in-the-report) against `baseline`, or along an "
        "`environment` axis, makes the exit status 1, and a cell that could not be tested makes it 2",
    )
    allow_missing: bool = Field(
        False, description="the gate passes although some cells were not measured on both sides"
    )
    rerun_stale: bool = Field(
        True,
        description="cells whose results are [stale](results.md#stale-results) are measured again. "
        "With false, they are shown as stale",
    )
    other_load: v.ShareUpToAll | None = Field(
        None, description="the default of the [setting](config.md#settings-of-every-run) of that name"
    )
    strict: bool = Field(False, description="a skipped cell makes the exit status non-zero")

    def repeats_of(self, benchmark: Benchmark) -> RepeatKeys:
        return benchmark.repeats or self.defaults.repeats or self.repeats

    def is_paired(self, benchmark: Benchmark) -> bool:
        if benchmark.find_fastest:  # only the winner has full runs, so it has no partner
            return False
        return bool(self.defaults.paired if benchmark.paired is None else benchmark.paired)
