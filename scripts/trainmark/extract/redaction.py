"""The one door through which a plan and its runs pass into a report. Secrets stay outside."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from trainmark.schema import placeholders
from trainmark.schema.handover import Entry, Plan
from trainmark.schema.masking import Masker, secret_values
from trainmark.system import secrets

Record = TypeVar("Record", bound=BaseModel)

# Names and patterns by which the stages find things.
_KEPT = {
    "benchmark", "status", "metric", "metrics", "unit", "better", "checks", "require", "forbid", "packages",
    "baseline", "device", "mode", "strategy", "profile",
}  # fmt: skip
_CELL_ID = re.compile(r"[\w.-]+-[0-9a-f]{12}\b")
_TELLING_START = 4


class Redactor:
    def __init__(self, plan: Plan) -> None:
        own = {entry.cell: _secrets_of(entry) for entry in plan.entries}
        self._masker = Masker(secret_values(os.environ).union(secrets.carried(), *own.values()))
        self._ids = {cell: _masked_id(cell, values) for cell, values in own.items() if values}

    def text(self, text: str) -> str:
        if self._ids:
            text = _CELL_ID.sub(lambda match: self._ids.get(match[0], match[0]), text)
        return self._masker.text(text)

    def record(self, record: Record) -> Record:
        return record.model_validate(self.data(record.model_dump()))

    def data(self, data: Any, name: str = "") -> Any:
        if isinstance(data, dict):
            return {key: each if key in _KEPT else self.data(each, str(key)) for key, each in data.items()}
        if isinstance(data, list | tuple):
            return [self.data(each, name) for each in data]
        if isinstance(data, str | Path):
            return self._masker.value(name, self.text(str(data)))
        return data


def _secrets_of(entry: Entry) -> set[str]:
    settings = entry.spec.settings
    params = settings.get("params", {})
    # Filled, so that `--api-key {k}` gives away the param k.
    pairs = [(name, placeholders.fill_text(text, params)) for name, text in _texts(settings, "")]
    return {value for name, text in pairs for value in secret_values({name: text})}


def _texts(data: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for key, each in data.items():
            yield from _texts(each, key)
    elif isinstance(data, list):
        for each in data:
            yield from _texts(each, name)
    elif isinstance(data, str):
        yield name, data


def _masked_id(cell: str, values: set[str]) -> str:
    """An id's label may hold the start of a secret. With a star there, the id still works as a glob."""
    label, *rest = cell.rsplit("-", 2)
    starts = (re.sub(r"[^A-Za-z0-9.]+", "_", value).strip("_.")[:_TELLING_START] for value in values)
    found = [label.index(start) for start in starts if start and start in label]
    return "-".join([f"{label[: min(found)]}*", *rest]) if found else cell
