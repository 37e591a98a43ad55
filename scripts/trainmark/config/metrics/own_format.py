"""Finds, checks and loads a format file of the user's own. A mistake is a ValueError that names its key."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, TypeAdapter, ValidationError, ValidationInfo, WithJsonSchema
from pydantic_core import to_json

from trainmark.config.choices import Accepts, one_of
from trainmark.config.metrics.fields import field_keys
from trainmark.config.metrics.formats import Format, build_format, format_names, load_format, read_keys
from trainmark.config.metrics.formats.quantities import keys_of_quantity
from trainmark.config.metrics.keys import MetricKeys, check_metric, check_regex
from trainmark.config.metrics.kinds import with_default_reduce
from trainmark.messages.errors import suggest
from trainmark.schema.metric import DERIVED_UNITS, RUNNER_UNITS, LogWarning, Metric
from trainmark.store.text import NotText, decode

INTERNAL_KEYS = ("of_task", "of_format", "of_own_format", "otherwise", "quantities")
_PATTERNS = (
    "pattern", "after", "restart", "times", "if_log_has", "unless_log_has", "detect", "require", "forbid",
    "when", "until", "evaluation", "setting",
)  # fmt: skip
_GROUPS = ("divide_by", "one_per")

_Keys = dict[str, Any]


def find_format(given: object, folders: Sequence[Path] = (Path(),)) -> str:
    """Return what `format_of` takes. A file is looked for in each of the folders."""
    if not (isinstance(given, str) and given.strip().lower().endswith(".toml")):
        return one_of(format_names())(given)
    name = Path(given.strip()).expanduser()
    if not (path := next(filter(Path.is_file, (each / name for each in folders)), None)):
        raise ValueError(f"there is no file {os.path.normpath(folders[0] / name)}")
    format_of(str(path))
    return str(path)


def _in_config(given: object, info: ValidationInfo) -> str:
    return find_format(given, (info.context or {}).get("folders", [Path()]))


FormatName = Annotated[
    str,
    BeforeValidator(_in_config),
    WithJsonSchema({"type": "string", "examples": format_names()}),
    Accepts("a [format's name](reference/metrics.md#log-formats), or `PATH.toml`"),
]


def format_of(name: str) -> Format:
    """Return a built-in format, or that of a file as it is now."""
    if name in format_names():
        return load_format(name)
    try:
        text = decode(Path(name).read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    except NotText as error:
        raise ValueError(f"{name} {error}") from None
    with _at(name):
        return _from_text(text)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{place}: not valid TOML: {error}. Text needs quotes, and a pattern single ones"
        ) from None
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


@cache
def _from_text(text: str) -> Format:
    for name, part in _table(tomllib.loads(text).get("parts", {}), "parts").items():
        _checked(part, str, f"parts.{name}")
    keys = {"detect": ""} | read_keys(text)
    _check_keys(keys, Format, tables=("parts", "defaults", "quantities", "metrics", "warnings"))
    for name, given in _table(keys.get("quantities", {}), "quantities").items():
        with _at(f"quantities.{name}"):
            _check_quantity(given)
    with _at("defaults"):
        _check_metric_keys(defaults := _table(keys.get("defaults", {})))
    if not (metrics := _table(keys.get("metrics", {}), "metrics")):
        raise ValueError("it has no metrics. Add a table such as [metrics.throughput], with a pattern")
    for number, (name, given) in enumerate(metrics.items()):
        with _at(f"metrics.{name}"):
            metrics[name] = _completed(name, given, defaults, list(metrics)[:number])
    for number, warning in enumerate(_checked(keys.get("warnings", []), list[dict[str, Any]], "warnings")):
        with _at(f"warnings[{number}]"):
            _check_warning(warning, metrics)
    own = build_format(keys)
    for name, metric in own.metrics.items():
        with _at(f"metrics.{name}"):
            _check_groups(metric)
            check_metric(metric)
        # Only built-in patterns are trusted to miss no `nan`, and to know whose rate they read.
        own.metrics[name] = metric.changed(of_own_format=True)
    return own


def _completed(name: str, given: object, defaults: _Keys, earlier: list[str]) -> _Keys:
    """Check a metric's keys, and add the pattern of a field and the reduction of its kind."""
    if name in RUNNER_UNITS | DERIVED_UNITS:
        raise ValueError("trainmark measures this itself. Choose another name")
    keys = {"pattern": given} if isinstance(given, str) else _table(given)
    _check_metric_keys(keys, "like", "first_of")
    if "like" in keys:
        if keys["like"] not in earlier or "first_of" in keys:
            raise ValueError(f"like names an earlier metric, and takes no first_of. {suggest('', earlier)}")
        return keys | (field_keys(keys["field"], keys.get("where")) if "field" in keys else {})
    variants = _checked(keys.pop("first_of", None) or [{}], list[dict[str, Any]], "first_of")
    for variant in variants:
        _check_metric_keys(variant)
        whole = defaults | keys | variant
        if ("pattern" in whole) == ("field" in whole):
            raise ValueError("give either a pattern or a field")
        if "field" in whole and len(variants) > 1:
            raise ValueError("first_of is for patterns, and takes no field")
        variant |= field_keys(whole["field"], whole.get("where")) if "field" in whole else {}
        if "divide_by" in whole and "reduce" not in whole:
            variant["reduce"] = "harmonic"
        elif "reduce" not in whole:
            chosen = with_default_reduce(name, Metric(**whole | variant), has_skip=False)
            variant |= {key: getattr(chosen, key) for key in ("reduce", "finds_warm_up") if key not in whole}
    return keys | {"first_of": variants}


def _check_metric_keys(keys: _Keys, *others: str) -> None:
    """Check the keys of `Metric`. Those that a config can give too get its checks and its spellings."""
    _check_keys(keys, Metric, tables=others, are_complete=False)
    for key in keys.keys() & MetricKeys.model_fields.keys() - {"pattern"}:
        declared = MetricKeys.model_fields[key]
        keys[key] = _checked(keys[key], Annotated[declared.annotation, declared], key)
    if keys.get("keep", "first") not in ("first", "last"):
        raise ValueError("keep: give first or last")


def _check_quantity(given: object) -> None:
    if isinstance(given, str):
        return
    _check_metric_keys(keys := _table(given), "first_of")
    for variant in _checked(keys.get("first_of", [{}]), list[dict[str, Any]], "first_of"):
        _check_metric_keys(variant)
        if not (keys | variant).get("pattern"):
            raise ValueError("give a pattern, or write the quantity as a formula")
    for variant in keys_of_quantity(keys):
        _check_groups(Metric(**variant))


def _check_warning(keys: _Keys, metrics: Collection[str]) -> None:
    _check_keys(keys, LogWarning)
    for name in keys.get("voids", ()):
        if name not in metrics:
            raise ValueError(f"voids: there is no metric '{name}'. {suggest(name, metrics)}")
    if keys.get("diverged") and not keys.get("voids"):
        raise ValueError("diverged needs voids, with the losses that such a log has lost")
    when = re.compile(keys["when"])
    if keys.get("if_it_repeats") and "step" not in when.groupindex:
        raise ValueError("if_it_repeats needs a group (?P<step>...) in when")
    if keys.get("if_it_varies") and not when.groups:
        raise ValueError("if_it_varies needs a group around the number in when")


def _check_keys(keys: _Keys, record: Any, tables: Collection[str] = (), are_complete: bool = True) -> None:
    """Check keys against the fields of a dataclass. The caller checks those named in `tables`."""
    types = {name: each for name, each in get_type_hints(record).items() if name not in INTERNAL_KEYS}
    for key in (key for key in keys if key not in tables):
        if key not in types:
            raise ValueError(f"unknown key '{key}'. {suggest(key, [*types, *tables])}")
        if not (record is Metric and key == "run"):  # a number will do
            _checked(keys[key], types[key], key)
        patterns = keys[key] if isinstance(keys[key], list) else [keys[key]]
        for pattern in patterns if key in _PATTERNS else ():
            with _at(key):
                _check_pattern(pattern)
    needed = (each.name for each in fields(record) if each.default is each.default_factory is MISSING)
    if are_complete and (lacking := [name for name in needed if name not in (*keys, *tables)]):
        raise ValueError(f"'{lacking[0]}' is missing")


def _check_pattern(pattern: str) -> None:
    check_regex(pattern)
    if part := re.search(r"(?<!\\)\$\{?([A-Za-z_]\w*)", pattern):
        raise ValueError(f"there is no part '{part[1]}'. Add it under [parts], or write a dollar sign as \\$")


def _check_groups(metric: Metric) -> None:
    for each in metric.alternatives:
        pattern = re.compile(each.pattern)
        for key in _GROUPS:
            if (group := getattr(each, key)) and group not in pattern.groupindex:
                raise ValueError(f"{key} names a group that the pattern lacks. Add (?P<{group}>...)")
        is_marked = "value" in pattern.groupindex or each.divide_by or each.formula or each.reduce == "count"
        is_only_group = pattern.groups == 1 and not pattern.groupindex.keys() & {"step", "epoch"}
        if not (is_marked or is_only_group):
            raise ValueError("mark the number in the pattern with a group (?P<value>...)")
        if each.times and not re.compile(each.times).groups:
            raise ValueError("times needs a group around its number")


def _table(value: object, key: str = "") -> _Keys:
    if not isinstance(value, dict):
        raise ValueError(f"{key}{': ' if key else ''}give a table of keys")
    return value


def _checked(value: Any, annotation: Any, key: str) -> Any:
    """Return the value as this type. Through JSON, a list passes for a tuple, but no text for a number."""
    try:
        return TypeAdapter(annotation).validate_json(to_json(value), strict=True)
    except ValidationError as refusal:
        error = refusal.errors()[0]
        why = error.get("ctx", {}).get("error", error["msg"].replace("Input", repr(value)))
        raise ValueError(f"{key}: {why}") from None
