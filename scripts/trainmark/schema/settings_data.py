"""Turns settings into plain data, as files and ids have them, and back."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from trainmark.schema.settings import Environment, Fault, Settings, StrategyArgs, TrainingSettings


def settings_classes(parent: type[Settings] = Settings) -> list[type[Settings]]:
    """Return the class of every kind, each after its parent."""
    return [each for child in parent.__subclasses__() for each in (child, *settings_classes(child))]


def class_of(keys: Collection[str]) -> type[Settings]:
    """Return the class of the settings that have these keys."""
    for kind in reversed(settings_classes()):
        if kind.marker in keys:
            return kind
    raise KeyError("these settings are of no known kind")


def from_stored(stored: Mapping[str, Any]) -> Settings:
    nested = {
        "interpreter": Environment(**stored.get("interpreter", {})),
        "strategy_args": StrategyArgs(**stored.get("strategy_args", {})),
        "faults": [Fault(**each) for each in stored.get("faults", [])],
    }
    return class_of(stored)(**{**stored, **nested})


def to_stored(record: Any, kept: Callable[[Any], Collection[str]] = lambda record: ()) -> dict[str, Any]:
    """Return as plain data the fields that differ from their defaults, and those that `kept` names."""
    stored, always = {}, kept(record)
    for name, default in defaults_of(record.__class__).items():
        if (value := getattr(record, name)) != default or name in always:
            stored[name] = to_stored(value, kept) if is_dataclass(value) else value
    if "faults" in stored:
        stored["faults"] = [to_stored(fault, kept) for fault in record.faults]
    return stored


def _defaults_of(kind: Any) -> dict[str, object]:
    by_name = sorted(fields(kind), key=lambda each: each.name)
    return {f.name: f.default_factory() if callable(f.default_factory) else f.default for f in by_name}


# Returns the default of each field of a dataclass, by name.
defaults_of: Callable[[Any], dict[str, object]] = cache(_defaults_of)


def training_from_stored(stored: Mapping[str, Any]) -> TrainingSettings:
    settings = from_stored(stored)
    assert isinstance(settings, TrainingSettings)
    return settings
