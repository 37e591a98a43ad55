"""The keys of a config. A setting that is left out is absent, so that an outer level can supply it."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from trainmark.config import values as v
from trainmark.config.metrics.formats import format_names, load_format
from trainmark.config.metrics.keys import MetricKeys
from trainmark.system import placeholders


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=(), allow_inf_nan=False)


class SearchKeys(_Strict):
    search: list[v.Count]

    @model_validator(mode="before")
    @classmethod
    def _has_two_ends(cls, data: dict[str, Any]) -> dict[str, Any]:
        if "search" in data and not (isinstance(data["search"], list) and len(data["search"]) == 2):
            raise ValueError("give the smallest and the largest size to try, as in {search: [8, 4096]}")
        return data

    @model_validator(mode="after")
    def _check(self) -> "SearchKeys":
        if self.search[0] > self.search[1]:
            raise ValueError("{} is above {}. Give the smallest size first".format(*self.search))
        return self


def _size_or_search(value: object, as_search: ValidatorFunctionWrapHandler) -> Any:
    return as_search(value) if isinstance(value, dict) else _SIZE.validate_python(value)


_SIZE = TypeAdapter[int](v.Count)
_BatchSize = Annotated[
    SearchKeys, WrapValidator(_size_or_search, json_schema_input_type=v.Count | SearchKeys)
]


class RunKeys(_Strict):
    device: v.Axis[v.Device] = []
    workers: v.Axis[v.Workers] = []
    gpus: v.Axis[v.Natural] = []
    nodes: v.Axis[v.Workers] = []
    workers_per_node: v.Axis[v.Workers] = []
    threads: v.Axis[v.Count] = []
    batch_size: v.Axis[_BatchSize] = []
    global_batch_size: v.Axis[v.Count] = []
    seed: v.Axis[v.Seed] = []
    env: v.Axis[v.Env] = []
    tag: v.Axis[v.Text] = []
    environment: v.Axis[v.FilledText] = []
    partition: v.Axis[v.FilledText] = []
    constraint: v.Axis[v.FilledText] = []
    nodelist: v.Axis[v.FilledText] = []


class StrategyKeys(_Strict):
    with_cpu: bool | None = None
    parameter_servers: v.Workers | None = None
    gpus_per_worker: v.Workers | None = None
    min_workers: v.Count | None = None
    commit_every: v.Count | None = None
    ray_address: v.FilledText | None = None
    transport: v.Transport | None = None


class FaultKeys(_Strict):
    kill: v.Natural | None = None
    slow: v.Natural | None = None
    join: v.Workers | None = None
    step: v.Natural = 0
    ms: v.Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> "FaultKeys":
        if [self.kill, self.slow, self.join].count(None) != 2:
            raise ValueError("give one of kill, slow and join, as in {kill: 1, step: 20}")
        if (self.slow is None) != (self.ms is None):
            raise ValueError("slow and ms go together, as in {slow: 1, ms: 50}")
        if self.slow is None and not self.step:
            raise ValueError("give the step after which it happens, from 1")
        return self


def _given(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(exclude_none=True)


def _one_list_of_faults(value: object) -> object:
    """A list of faults is one value; only a list of lists is an axis."""
    is_axis = isinstance(value, list) and value and all(isinstance(each, list) for each in value)
    return value if is_axis else [value if isinstance(value, list) else [value]]


_Faults = Annotated[
    list[Annotated[FaultKeys, AfterValidator(_given)]],
    AfterValidator(lambda faults: sorted(faults, key=lambda fault: fault["step"])),
]


class TrainingKeys(_Strict):
    framework: v.Axis[v.Framework] = []
    model: v.Axis[v.ModelName] = []
    model_args: v.Axis[v.Arguments] = []
    image_size: v.Axis[v.Count] = []
    dataset: v.Axis[v.DatasetName] = []
    dataset_args: v.Axis[v.Arguments] = []
    data_path: v.Axis[v.DataPath] = []
    mode: v.Axis[v.Mode] = []
    strategy: v.Axis[v.Strategy] = []
    strategy_args: v.Axis[Annotated[StrategyKeys, AfterValidator(_given)]] = []
    precision: v.Axis[v.Precision] = []
    tf32: v.Axis[bool] = []
    fp16_allreduce: v.Axis[bool] = []
    tuning: v.Axis[v.Tuning] = []
    optimizer: v.Axis[v.Optimizer] = []
    learning_rate: v.Axis[v.Positive] = []
    seconds: v.Axis[v.Duration] = []
    steps: v.Axis[v.Count] = []
    epochs: v.Axis[v.Count] = []
    target: v.Axis[v.Target] = []
    warmup: v.Axis[v.Warmup] = []
    profile: v.Axis[v.Profile] = []
    faults: Annotated[list[_Faults], BeforeValidator(_one_list_of_faults)] = []


# The keys of built-in training that also steer a command's `trainmark.timed`.
TIMED_KEYS = ("seconds", "steps", "warmup")


class CommandKeys(_Strict):
    command: v.Axis[v.FilledText] = []
    launcher: v.Axis[v.Launcher] = []
    params: dict[v.ParamName, v.Axis[v.Text]] = {}


class GpuKeys(_Strict):
    """Params may have these names too, so they take a column only in the cells that give them."""

    gpu_type: v.Axis[v.GpuType] = []
    gpu_visibility: v.Axis[v.GpuVisibility] = []


class Axes(GpuKeys, RunKeys, CommandKeys, TrainingKeys):
    """The settings that can vary within a grid."""


class Shared(Axes):
    """What defaults, a benchmark and a case can all give to a cell."""

    inputs: v.Many[v.FilledText] = []
    timeout: v.Limit = None
    stall_timeout: v.Limit = None
    log_limit: ByteSize | None = None
    other_load: v.ShareUpToAll | None = None
    expect: v.Many[v.Ending] = []
    setup: v.Many[v.FilledText] = []
    resources: v.Resources = {}
    flops_per_sample: v.Positive | None = None
    peak_tflops: v.Positive | None = None


class ReadingKeys(_Strict):
    metrics: dict[v.MetricName, MetricKeys] = {}
    format: v.FormatName | None = None
    require: v.Many[v.Regex] = []
    forbid: v.Many[v.Regex] = []
    rank_prefix: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete_overrides(cls, data: object) -> object:
        """A metric without a pattern changes some keys of the format's metric of that name."""
        if not isinstance(data, dict) or not isinstance(given := data.get("metrics"), dict):
            return data
        name = str(data.get("format")).strip().lower()
        known = load_format(name).metrics if name in format_names() else {}
        partial = {
            key
            for key in given.keys() & known.keys()
            if isinstance(given[key], dict) and "pattern" not in given[key]
        }
        completed = {key: given[key] | {"pattern": known[key].pattern} for key in partial}
        return data | {"metrics": given | completed}


class Case(Shared, ReadingKeys):
    label: v.FilledText | None = None


class Check(_Strict):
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


class EnvironmentKeys(_Strict):
    python: v.FilledText | None = None
    prefix: v.ShellWords | None = None
    inputs: v.Many[v.FilledText] = []


class RepeatKeys(_Strict):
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


def _count_or_keys(value: object, as_keys: ValidatorFunctionWrapHandler) -> Any:
    return as_keys(value) if isinstance(value, dict) else RepeatKeys.fixed(_COUNT.validate_python(value))


_COUNT = TypeAdapter[int](v.Repeats)
_Repeats = Annotated[RepeatKeys, WrapValidator(_count_or_keys, json_schema_input_type=v.Repeats | RepeatKeys)]


class ForecastKeys(_Strict):
    workers: v.Axis[v.Workers]
    samples: v.Positive | None = None
    price: v.Positive | None = None


class Defaults(Shared, ReadingKeys):
    repeats: _Repeats | None = None
    paired: bool | None = None


class Benchmark(Defaults):
    name: v.FilledText
    cases: v.Many[Case] = []
    exclude: v.Many[Axes] = []
    checks: v.Many[Check] = []
    forecast: ForecastKeys | None = None
    logs: v.Many[v.FilledText] = []
    tasks: v.FilledText | None = None
    task: v.Many[v.FilledText] = []
    throughput_metric: v.FilledText | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_params(cls, data: object) -> object:
        """Lets a case or an exclusion say `{lr: 0.1}` for `{params: {lr: 0.1}}`."""
        if not isinstance(data, dict) or not isinstance(declared := data.get("params", {}), dict):
            return data
        used = placeholders.names_in(str(data.get("command", "")))
        names = (used | set(declared)) - set(RunKeys.model_fields)

        def nested(point: object) -> object:
            if isinstance(point, list):
                return [nested(each) for each in point]
            if not isinstance(point, dict) or "params" in point or names.isdisjoint(point):
                return point
            params = {key: value for key, value in point.items() if key in names}
            return {key: value for key, value in point.items() if key not in names} | {"params": params}

        return data | {key: nested(data[key]) for key in ("cases", "exclude") if key in data}


class Config(_Strict):
    repeats: _Repeats = Field(default_factory=lambda: RepeatKeys.fixed(5))
    strict: bool = False
    gate: bool = False
    allow_missing: bool = False
    rerun_stale: bool = True
    other_load: v.ShareUpToAll | None = None
    tag: v.Text = ""
    baseline: v.FilledText | None = None
    environments: dict[str, EnvironmentKeys] = {}
    defaults: Defaults = Defaults()
    benchmarks: list[Benchmark] = Field(min_length=1)

    def repeats_of(self, benchmark: Benchmark) -> RepeatKeys:
        return benchmark.repeats or self.defaults.repeats or self.repeats

    @property
    def names_framework(self) -> bool:
        levels = [self.defaults, *self.benchmarks, *(case for each in self.benchmarks for case in each.cases)]
        return any(level.framework for level in levels)

    def is_paired(self, benchmark: Benchmark) -> bool:
        return bool(self.defaults.paired if benchmark.paired is None else benchmark.paired)
