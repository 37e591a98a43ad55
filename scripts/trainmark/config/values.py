"""The types of config values. The declaration of a setting names one of them under `accepts`."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from trainmark.config.arguments import check_function
from trainmark.config.choices import Accepts, choice, listed, one_of
from trainmark.config.metrics.keys import check_regex
from trainmark.config.metrics.own_format import FormatName as FormatName
from trainmark.config.shares import parse_share
from trainmark.config.source import Quoted
from trainmark.schema import catalog
from trainmark.schema.launchers import COMMAND_LAUNCHERS
from trainmark.schema.metric import DERIVED_UNITS, RUNNER_UNITS
from trainmark.schema.run import EXPECTABLE_STATUSES
from trainmark.schema.spec import LOG_LIMIT
from trainmark.system import interpreter, placeholders

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_OWN_RESOURCES = {
    **dict.fromkeys(
        ["tasks", "tasks_per_node", "tasks_per_gpu", "mpi", "machine", "gpu", "gpus", "gres"],
        "workers or gpus",
    ),
    **dict.fromkeys(["cpus_per_task", "cpus_per_gpu"], "threads"),
    **dict.fromkeys(["slurm_partition", "partition"], "the setting partition"),
    **{name: f"the setting {name}" for name in ("nodes", "constraint", "nodelist")},
}
_RESOURCE_ALIASES = {
    "account": "slurm_account",
    "memory": "mem_mb",
    "mem": "mem_mb",
    "time": "runtime",
    "disk": "disk_mb",
}


class Keys(BaseModel):
    """A mapping in a config. Its validator is built at first use, since most are only part of another."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=(), allow_inf_nan=False, defer_build=True)


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_list_of_lists(value: object) -> object:
    is_axis = isinstance(value, list) and value and all(isinstance(each, list) for each in value)
    return value if is_axis else [_as_list(value)]


def parse_seconds(value: object) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(s|m|min|h|)", str(value).strip().lower())
    if not match:
        raise ValueError(f"'{value}' is not a duration. Give seconds, or write 90s, 10m or 2h")
    return float(match[1]) * _SECONDS_IN[match[2]]


def _limit(value: object) -> object:
    return None if str(value).strip().lower() == "none" else parse_seconds(value)


def parse_positive_share(value: object) -> float:
    if not (share := parse_share(str(value))):
        raise ValueError(f"'{value}' is no percentage above 0 and below 100. Write it as in 2%")
    return share


def parse_share_up_to_all(value: object) -> float:
    if not (share := 1.0 if re.fullmatch(r"100(\.0*)? *%", str(value).strip()) else parse_share(str(value))):
        raise ValueError(f"'{value}' is no percentage above 0 and up to 100. Write it as in 25%")
    return share


def _warmup(value: object) -> object:
    text = str(value).strip().lower()
    if text != "auto" and not text.isdecimal():
        raise ValueError(f"'{value}' is neither auto nor a number of steps")
    return text if text == "auto" else int(text)


def _dataset(value: object) -> str:
    if isinstance(value, str) and catalog.is_user_code(value):
        return check_function(value)
    return one_of([catalog.SYNTHETIC, *catalog.DATASETS])(value)


def _typed(value: Any) -> Any:
    """Turn unquoted text into the number or truth value that it looks like, where no schema gives a type."""
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if value is None or isinstance(value, Quoted):
        return None if value is None else str(value)
    if re.fullmatch(r"[-+]?\d+", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", value):
        return float(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def _target(goals: dict[str, float]) -> dict[str, float]:
    for name, goal in goals.items():
        if name.endswith("accuracy") and not 0 <= goal <= 1:
            raise ValueError(f"{name} runs from 0 to 1. For {goal:g}%, write {goal / 100:g}")
    return goals


def _model(value: object) -> str:
    if isinstance(value, str) and catalog.is_hf(value.lower()):
        if not (name := _text(value[len(catalog.HF) :].strip())):
            raise ValueError("name a model after hf:, as in hf:llama, hf:Qwen/Qwen3-8B or hf:./my-model")
        return catalog.HF + (name.rstrip("/") or name)
    if isinstance(value, str) and catalog.is_user_code(value):
        return check_function(value)
    applications, built_in = interpreter.keras_applications(), [*catalog.MODELS, catalog.RESNET50]
    if not applications and isinstance(value, str) and value.lower() not in map(str.lower, built_in):
        return value  # without Keras the name cannot be checked, and the cell is skipped
    return one_of(dict.fromkeys([*built_in, *applications]))(value)


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("a NUL character cannot be passed to a program")
    return value


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(f"'{name}' is not the name of an environment variable")
    if name == "CUDA_VISIBLE_DEVICES":
        raise ValueError(
            "trainmark assigns the GPUs. To limit them, set this variable for the whole workflow"
        )
    return name


def _param(name: str) -> str:
    if name in placeholders.FROM_SETTINGS + placeholders.FROM_RUNNER:
        remedy = "Move it out of params" if name in placeholders.FROM_SETTINGS else "Rename the param"
        raise ValueError(f"{{{name}}} is a placeholder that trainmark fills. {remedy}")
    if placeholders.names_in(f"{{{name}}}") != {name}:
        raise ValueError("a param's name starts with a letter, and has only letters, digits, _ and -")
    return name


def _metric_name(name: str) -> str:
    if not name or name in RUNNER_UNITS | DERIVED_UNITS:
        raise ValueError(f"'{name}' is not free as the name of a metric. Choose another")
    return name


def _shell_words(text: str) -> str:
    shlex.split(text)
    return text


def _gpu_type(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise ValueError(f"'{name}' is no type of GPU. Give the TYPE of gpu:TYPE:N in `sinfo -o %G`")
    return name


def _resource(name: str) -> str:
    if name in _OWN_RESOURCES:
        raise ValueError(f"trainmark sets {name} from the cell. Give {_OWN_RESOURCES[name]} instead")
    if not re.fullmatch(r"[a-z]\w*", name):
        raise ValueError(f"'{name}' is not the name of a Snakemake resource, such as runtime or mem_mb")
    return _RESOURCE_ALIASES.get(name, name)


def _in_plain_units(resources: dict[str, str]) -> dict[str, str]:
    """Convert times to minutes and sizes to megabytes, as Snakemake wants them."""
    plain = dict(resources)
    for name, text in resources.items():
        if name == "runtime" and (clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text)):
            plain[name] = str(60 * int(clock[1]) + int(clock[2]) + (clock[3] != "00"))
        elif name == "runtime" and not text.isdecimal():
            plain[name] = str(math.ceil(parse_seconds(text) / 60))
        elif name.endswith("_mb") and not text.isdecimal():
            if not (size := re.fullmatch(r"([\d.]+) *([MGT])(?:I?B)?", text.upper())):
                raise ValueError(f"'{text}' is not a size. Give megabytes, or write 64G")
            plain[name] = str(math.ceil(float(size[1]) * 1024 ** "MGT".index(size[2])))
    return plain


def _switches(value: object, as_mapping: ValidatorFunctionWrapHandler) -> Any:
    """Read `tuning`, which is a mapping of switches, or one truth value for all of them."""
    if isinstance(value, dict):
        return as_mapping(value)
    return {} if TypeAdapter(bool).validate_python(value) else False


def check_fault(fault: dict[str, Any]) -> dict[str, Any]:
    if len(fault.keys() & {"kill", "slow", "join"}) != 1:
        raise ValueError("give one of kill, slow and join, as in {kill: 1, step: 20}")
    if ("slow" in fault) != ("ms" in fault):
        raise ValueError("slow and ms go together, as in {slow: 1, ms: 50}")
    if "slow" not in fault and not fault.get("step"):
        raise ValueError("give the step after which it happens, from 1")
    return {"step": 0} | fault


def _offering(names: Iterable[str]) -> WithJsonSchema:
    """Let an editor offer these names as completions. Others are valid too."""
    return WithJsonSchema({"type": "string", "examples": list(names)})


T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(_as_list)]
# One value, or a list that makes the setting an axis of the grid.
Axis = Annotated[list[T], Field(min_length=1), BeforeValidator(_as_list)]
# The same, for a setting whose one value is a list.
AxisOfLists = Annotated[list[T], BeforeValidator(_as_list_of_lists)]

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Workers = Annotated[int, Field(ge=1, le=100_000)]
Repeats = Annotated[int, Field(ge=1, le=100_000)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[float, Field(gt=0)]
Duration = Annotated[Positive, BeforeValidator(parse_seconds), Accepts("a duration")]
Limit = Annotated[Positive | None, BeforeValidator(_limit), Accepts("a duration, or `none`")]
LogLimit = Annotated[
    ByteSize, AfterValidator(lambda size: int(size) or LOG_LIMIT), Accepts("a size, such as `500MiB`")
]
Share = Annotated[float, BeforeValidator(parse_positive_share), Accepts("a percentage")]
ShareUpToAll = Annotated[float, BeforeValidator(parse_share_up_to_all), Accepts("a percentage")]
Warmup = Annotated[int | str, BeforeValidator(_warmup), Accepts("`auto`, or a whole number")]
Text = Annotated[str, AfterValidator(_text)]
FilledText = Annotated[str, Field(pattern=r"\S"), AfterValidator(_text), AfterValidator(str.strip)]
Env = dict[Annotated[str, AfterValidator(_variable)], Text]
ParamName = Annotated[str, AfterValidator(_param)]
MetricName = Annotated[str, AfterValidator(_metric_name)]

Resources = Annotated[
    dict[Annotated[str, AfterValidator(_resource)], FilledText], AfterValidator(_in_plain_units)
]
Regex = Annotated[str, Field(min_length=1), AfterValidator(check_regex), Accepts("a regular expression")]
ShellWords = Annotated[FilledText, AfterValidator(_shell_words)]

Launcher = Annotated[str, *choice(COMMAND_LAUNCHERS)]
GpuType = Annotated[FilledText, AfterValidator(_gpu_type)]
ExpectedStatuses = Many[Annotated[str, *choice(status.value for status in EXPECTABLE_STATUSES)]]
ModelName = Annotated[
    str,
    BeforeValidator(_model),
    _offering(catalog.MODELS),
    Accepts(f"{listed(catalog.MODELS)}, a name from `keras.applications`, `hf:NAME`, `file.py:function`"),
]
DatasetName = Annotated[
    str,
    BeforeValidator(_dataset),
    _offering([catalog.SYNTHETIC, *catalog.DATASETS]),
    Accepts(f"{listed([catalog.SYNTHETIC, *catalog.DATASETS])}, `file.py:function`"),
]
Framework = Annotated[str, *choice(catalog.FRAMEWORKS, pytorch=catalog.TORCH)]
Mode = Annotated[str, *choice(catalog.MODES, **catalog.MODE_ALIASES)]
Tuning = Annotated[
    dict[Annotated[str, BeforeValidator(one_of(catalog.TUNING_SWITCHES))], bool],
    WrapValidator(_switches),
    WithJsonSchema({"type": ["boolean", "object"], "propertyNames": {"enum": list(catalog.TUNING_SWITCHES)}}),
    Accepts("`true`, `false`, or a mapping of switches"),
]
Arguments = Annotated[dict[str, Any], AfterValidator(_typed)]
Target = Annotated[
    dict[Annotated[str, BeforeValidator(one_of(catalog.TARGETS))], float],
    AfterValidator(_target),
    Accepts("a mapping, such as `{validation_accuracy: 0.97}`"),
]
DataPath = Annotated[FilledText, AfterValidator(os.path.normpath), Accepts("a path")]


class SearchKeys(Keys):
    search: Many[Count] = Field(description="The smallest and the largest size to try.")

    @model_validator(mode="after")
    def _check(self) -> "SearchKeys":
        if len(self.search) != 2:
            raise ValueError("give the smallest and the largest size to try, as in {search: [8, 4096]}")
        if self.search[0] > self.search[1]:
            raise ValueError("{} is above {}. Give the smallest size first".format(*self.search))
        return self


def number_or_keys(number: Any, keys: type[Keys], convert: Callable[[int], object] = int) -> WrapValidator:
    """Return the validator of a key that takes a mapping, or else a number, which `convert` gets."""
    as_number = TypeAdapter(number).validate_python
    return WrapValidator(
        lambda value, as_keys: as_keys(value) if isinstance(value, dict) else convert(as_number(value)),
        json_schema_input_type=number | keys,
    )


BatchSize = Annotated[
    SearchKeys,
    number_or_keys(Count, SearchKeys),
    Accepts("a whole number from 1, or `{search: [LOW, HIGH]}`"),
]
