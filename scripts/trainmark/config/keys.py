"""The mappings that make up a config. The keys of settings come from their declarations.

A setting that is left out stays unset, so that an outer level can supply it.
"""

from typing import Annotated, Any

from pydantic import Field, model_validator

from trainmark.config import values as v
from trainmark.config.choices import Accepts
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
    metrics: dict[v.MetricName, MetricKeys] = Field(
        default={},
        description="The numbers to read from the log, by name. They add to those of `format`, or "
        "change them.",
    )
    format: v.FormatName | None = Field(
        default=None,
        description="Read the metrics of a [known program](logs.md#formats), or those of [your "
        "own format](formats.md).",
    )
    require: v.Many[v.Regex] = Field(
        default=[], description="Patterns that the log must contain. A run without one of them is `invalid`."
    )
    forbid: v.Many[v.Regex] = Field(
        default=[], description="Patterns that the log must not contain. A run with one of them is `invalid`."
    )
    rank_prefix: bool | None = Field(
        default=None,
        description="Whether a number at the start of a line, as in `2: `, is a rank. By default "
        "the log decides.",
    )


class Case(Shared, ReadingKeys):  # type: ignore[misc]
    label: v.FilledText | None = Field(
        default=None,
        description="Only in a case: its name in tables and plots. Editing it measures nothing again.",
    )


class Check(Keys):
    metric: v.FilledText = Field(description="The metric to check, such as `scaling_efficiency`.")
    where: dict[str, v.Many[v.Text]] = Field(
        default={},
        description="Check only the cells with these settings or params, such as `{workers: 8}`. "
        "A list means any of its values.",
    )
    min: float | None = Field(default=None, description="The lowest value that passes.")
    max: float | None = Field(default=None, description="The highest value that passes.")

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
    python: v.FilledText | None = Field(
        default=None,
        description="The path of the Python interpreter. By default it is trainmark's own, or the "
        "image's `python3`.",
    )
    prefix: v.ShellWords | None = Field(
        default=None, description="A command that wraps each rank, such as `numactl --interleave=all`."
    )
    image: v.FilledText | None = Field(
        default=None,
        description="The [container](containers.md) to run in: a `.sif` file or a folder for "
        "Apptainer, or a `.sqsh` file or a reference for pyxis.",
    )
    inputs: v.Many[v.FilledText] = Field(
        default=[], description="Files, folders or globs that every cell in this environment depends on."
    )


class RepeatKeys(Keys):
    within: v.Share = Field(
        description="Add repeats until the confidence interval is within this share of the value."
    )
    min: Annotated[v.Repeats, Field(ge=2)] = Field(
        default=3, description="The number of repeats that every cell gets."
    )
    max: v.Repeats = Field(
        default=30,
        description="A cell gets no more repeats than this, even if its interval is still too wide.",
    )

    @model_validator(mode="after")
    def _check(self) -> "RepeatKeys":
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}. Raise max, or lower min")
        return self

    @classmethod
    def fixed(cls, count: int) -> "RepeatKeys":
        return cls.model_construct(within=0.0, min=count, max=count)


_Repeats = Annotated[
    RepeatKeys,
    v.number_or_keys(v.Repeats, RepeatKeys, RepeatKeys.fixed),
    Accepts("a whole number from 1, or a [mapping](reference/keys.md#repeats)"),
]


class ForecastKeys(Keys):
    workers: v.Axis[v.Workers] = Field(
        description="The numbers of workers for which to forecast the throughput."
    )
    samples: v.Positive | None = Field(
        default=None,
        description="The size of the whole training, in what `throughput` counts. With it, the "
        "forecast gives hours.",
    )
    price: v.Positive | None = Field(
        default=None,
        description="The price of one worker for one hour. With it and `samples`, the forecast "
        "gives the cost.",
    )


class FastestKeys(Keys):
    budget: v.Duration = Field(
        description="The time for the whole search, including the full runs of the winner."
    )


class Defaults(_OutsideCases, ReadingKeys):  # type: ignore[misc]
    repeats: _Repeats | None = Field(
        default=None, description="The number of runs of each cell. It overrides the top-level key."
    )


class Benchmark(Defaults):
    name: v.FilledText = Field(
        description="The benchmark's name in the report. No two benchmarks may share one."
    )
    cases: v.Many[Case] = Field(
        default=[],
        description="Groups of settings that [go together](config.md#cases). Each is combined "
        "with the benchmark's axes.",
    )
    exclude: v.Many[Axes] = Field(
        default=[],
        description="Combinations to leave out. Each item removes the cells that have all of its values.",
    )
    checks: v.Many[Check] = Field(default=[], description="Bounds that a metric must keep.")
    forecast: ForecastKeys | None = Field(
        default=None, description="Predict the throughput, time and cost at more workers than were measured."
    )
    find_fastest: FastestKeys | None = Field(
        default=None, description="Search for the fastest cell, and measure only that one in full."
    )
    logs: v.Many[v.FilledText] = Field(
        default=[],
        description="The paths of existing logs. `{name}` captures a part of the path as a "
        "column, as in `old/{model}-{workers}gpu.log`.",
    )
    tasks: v.FilledText | None = Field(
        default=None,
        description="The path of a dl_benchmark task file. Each of its tasks is run as a command.",
    )
    task: v.Many[v.FilledText] = Field(
        default=[], description="With `tasks`: the tasks to run, as names, globs or `all`."
    )
    throughput_metric: v.FilledText | None = Field(
        default=None,
        description="With `tasks`: the task's metric that is also reported as `throughput`. By "
        "default it is `speed`.",
    )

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
        description="What to measure. Each benchmark has a `name`, and one of `command`, `model`, "
        "`probe`, `logs` and `tasks`.",
    )
    defaults: Defaults = Field(
        default_factory=Defaults.model_construct,
        description="Settings for every benchmark that they [apply to](config.md#defaults). A "
        "benchmark can override them.",
    )
    environments: dict[str, EnvironmentKeys] = Field(
        default_factory=dict,
        description="Other interpreters and containers, by name. The setting `environment` "
        "chooses among them.",
    )
    # `--config` can override each key that has a plain default.
    repeats: _Repeats = Field(
        5,
        validate_default=True,
        description="The number of runs of each cell. `{within: 2%}` runs as many as that precision takes.",
    )
    tag: v.Text = Field(
        "",
        description="A label for all cells of this call, such as a date or a commit. It is "
        "appended to each cell's own `tag`. `compare`, `list` and `clean` find results by it.",
    )
    hosts: Hosts = Field([], description="The [ssh hosts](hosts.md) to run on.")
    baseline: v.FilledText | None = Field(
        None,
        description="Earlier results to [compare](comparing.md) with: a `runs.csv`, or a folder "
        "with `reports/` in it.",
    )
    gate: bool = Field(
        False,
        description="Exit with 1 on a [regression](comparing.md#in-the-report) against `baseline` "
        "or along an `environment` axis, and with 2 if a cell could not be tested.",
    )
    allow_missing: bool = Field(
        False, description="Let the gate pass although some cells were not measured on both sides."
    )
    rerun_stale: bool = Field(
        True,
        description="Measure a cell again when its code or software [has "
        "changed](results.md#stale-results). With `false`, its old result is shown as `stale`.",
    )
    other_load: v.ShareUpToAll | None = Field(
        None, description="The value of the setting `other_load` for the cells that do not give their own."
    )
    strict: bool = Field(False, description="Exit with 1 if a cell is `skipped`.")

    def repeats_of(self, benchmark: Benchmark) -> RepeatKeys:
        return benchmark.repeats or self.defaults.repeats or self.repeats

    def is_paired(self, benchmark: Benchmark) -> bool:
        if benchmark.find_fastest:  # only the winner has full runs, so it has no partner
            return False
        return bool(self.defaults.paired if benchmark.paired is None else benchmark.paired)
