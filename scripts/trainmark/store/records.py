"""Records as JSON, in the format that every later release must read."""

import json
import os
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from trainmark.messages.errors import UserError
from trainmark.schema.metric import Metric
from trainmark.schema.run import Run
from trainmark.schema.settings import Settings, from_stored, to_stored
from trainmark.schema.spec import Spec

FORMAT_VERSION = 1
_FIRST_SAMPLE_SECONDS = 0.1
# What reading a damaged file can raise. pydantic's error is a ValueError.
DAMAGED = (ValueError, TypeError, KeyError, AttributeError)


def to_json(record: object, indent: int | None = 2) -> str:
    return (
        json.dumps({"format_version": FORMAT_VERSION, **_plain(record)}, default=_plain, indent=indent) + "\n"
    )


def is_of_this_format(path: os.PathLike[str]) -> bool:
    """By its start alone, since a plan can have many megabytes."""
    start = f'{{"format_version": {FORMAT_VERSION},'.encode()
    with Path(path).open("rb") as file:
        return file.read(len(start)) == start


def read_json(path: os.PathLike[str]) -> dict[str, Any]:
    data = dict(json.loads(Path(path).read_bytes()))
    if (version := data["format_version"]) > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, and this trainmark reads up to format {FORMAT_VERSION}. "
            "Upgrade trainmark."
        )
    return data


def spec_from(data: dict[str, Any]) -> Spec:
    """Without pydantic, whose import would add half to the cost of a run."""
    known = {each.name: data[each.name] for each in fields(Spec) if each.name in data}
    return replace(Spec(**known), settings=from_stored(data["settings"]))


def run_from(data: dict[str, Any]) -> Run:
    """Strictly, since a file that was edited by hand may hold anything."""
    run: Run = _run_adapter().validate_json(json.dumps(data), strict=True)
    return replace(run, cpu_memory_peak=None) if _may_have_miscounted_memory(data, run) else run


def _may_have_miscounted_memory(data: dict[str, Any], run: Run) -> bool:
    """Releases that stored no `session` could miscount a command with child processes, in any sample."""
    return "session" not in data and not run.tuning and (run.wall_time or 0) >= _FIRST_SAMPLE_SECONDS


@cache
def _run_adapter() -> Any:
    from pydantic import TypeAdapter  # slow to import

    return TypeAdapter(Run)


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return to_stored(value)
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Metric):
        return _given_keys(value)
    return {
        "entries" if each.name == "cells" else each.name: getattr(value, each.name) for each in fields(value)
    }


@cache
def _given_keys(metric: Metric) -> dict[str, Any]:
    """Thousands of cells can share a format's metrics, most of whose keys have their defaults."""
    return to_stored(metric)
