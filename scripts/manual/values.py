"""Words which values a key takes, from the type that checks it."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from trainmark.config.choices import Accepts

_PLAIN = {bool: "`true`, `false`", int: "a whole number", float: "a number", str: "text"}
_BOUNDS = {"ge": "from", "gt": "above"}
# The mappings that have a section of their own in keys.md, with its anchor.
_SECTIONS = {
    "Benchmark": "benchmark",
    "Check": "checks",
    "EnvironmentKeys": "environments",
    "FastestKeys": "find_fastest",
    "Fault": "faults",
    "ForecastKeys": "forecast",
    "MetricKeys": "metrics",
    "StrategyArgs": "strategy_args",
}


def accepted(key: FieldInfo, is_axis: bool = False) -> str:
    """For an axis, word one of its values."""
    if is_axis and get_origin(key.annotation) is list:
        return _worded(get_args(key.annotation)[0])
    return _worded(key.annotation, *key.metadata)


def _worded(kind: Any, *notes: Any) -> str:
    origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if origin is Annotated:
        return _worded(*inner, *notes)
    if own := [note.text for note in notes if isinstance(note, Accepts)]:
        return own[-1]
    if origin in (Union, UnionType):
        return " or ".join(_worded(each, *notes) for each in inner)
    if origin is list:
        return f"a list (each: {_worded(inner[0])})"
    if origin is dict:
        return f"for each name, {_worded(inner[1])}" if _has_section(inner[1]) else "a mapping"
    if issubclass(kind, BaseModel):
        return f"a [mapping](#{_SECTIONS[kind.__name__]})" if _has_section(kind) else "a mapping of settings"
    return " ".join([_PLAIN[kind], *_lower_bound(notes)])


def _has_section(kind: Any) -> bool:
    return getattr(kind, "__name__", "") in _SECTIONS


def _lower_bound(notes: tuple[Any, ...]) -> list[str]:
    limits = [each for note in notes for each in (note.metadata if isinstance(note, FieldInfo) else [note])]
    found = [
        (word, getattr(each, name))
        for each in limits
        for name, word in _BOUNDS.items()
        if hasattr(each, name)
    ]
    return [f"{word} {limit}" for word, limit in found[-1:]]
