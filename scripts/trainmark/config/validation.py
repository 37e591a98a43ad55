"""Checks a config against the schema, and words what is wrong with it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from trainmark.config.keys import (
    Axes,
    Benchmark,
    Case,
    Check,
    Config,
    Defaults,
    EnvironmentKeys,
    FaultKeys,
    ForecastKeys,
    RepeatKeys,
    SearchKeys,
    StrategyKeys,
)
from trainmark.config.metrics.keys import MetricKeys
from trainmark.config.source import ConfigProblem, Place, Source
from trainmark.messages.errors import suggest

# The keys whose values are mappings, or lists of them.
_OWNERS: dict[str | int, type[BaseModel]] = {
    "defaults": Defaults,
    "benchmarks": Benchmark,
    "cases": Case,
    "exclude": Axes,
    "strategy_args": StrategyKeys,
    "faults": FaultKeys,
    "checks": Check,
    "repeats": RepeatKeys,
    "forecast": ForecastKeys,
    "batch_size": SearchKeys,
}
_WORDING = {
    "missing": "'{key}' is missing",
    "too_short": "the list is empty. Give at least one value",
    "list_type": "give a list, with a dash before each item",
    "model_type": "give keys with values, such as `key: value`",
    "dict_type": "give keys with values, such as `key: value`",
    "string_type": "give one piece of text. Put it in quotes if it has brackets or a colon",
    "string_pattern_mismatch": "the text is empty",
    "int_parsing": "'{input}' is not a whole number. Several values go in brackets, such as [1, 2]",
    "int_type": "give one whole number",
    "float_parsing": "'{input}' is not a number",
    "bool_parsing": "'{input}' is neither true nor false",
}


def validate(source: Source) -> Config:
    try:
        return Config.model_validate(source.data)
    except ValidationError as refusal:
        raise source.refuse([ConfigProblem(e["loc"], _explain(e)) for e in refusal.errors()]) from None


def _explain(error: Mapping[str, Any]) -> str:
    place, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        return _unknown_key(place)
    if error["input"] is None:
        return "the value is missing. Give one, or remove the key"
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind in _WORDING:
        return _WORDING[kind].format(key=place[-1], input=error["input"])
    return str(error["msg"]).replace("Input", f"'{error['input']}'")


def _unknown_key(place: Place) -> str:
    key, owner = str(place[-1]), _owner(place[:-1])
    if owner is Config and key == "rerun":
        return "rerun in a file would measure again every time. Pass --config rerun=GLOB instead"
    if owner is Config and key in Benchmark.model_fields:
        return f"'{key}' belongs in a benchmark, or under defaults"
    if owner in (Defaults, Case, Axes) and key in Benchmark.model_fields:
        return f"'{key}' belongs in the benchmark itself"
    return f"unknown key '{key}'. {suggest(key, owner.model_fields)}"


def _owner(place: Place) -> type[BaseModel]:
    if place[-2:-1] == ("metrics",):
        return MetricKeys
    if place[:1] == ("environments",):
        return EnvironmentKeys
    keys = [part for part in place if isinstance(part, str)]
    return _OWNERS[keys[-1]] if keys else Config
