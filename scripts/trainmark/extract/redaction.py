"""Masks the secrets in a plan and its runs, before anything of them enters a report."""

import re
from collections.abc import Iterable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Plan
from trainmark.store.cell_label import id_without_secrets
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.cell_secrets import secret_params, secrets_of
from trainmark.system.secrets.masking import Masker, mask_of, secrets_in

Value = TypeVar("Value")

# Names and patterns by which the stages find things.
_KEPT = {
    "benchmark", "status", "metric", "metrics", "unit", "better", "checks", "require", "forbid", "packages",
    "device", "mode", "strategy", "profile", "format_warnings",
}  # fmt: skip
_CELL_ID = re.compile(r"[\w.-]+-[0-9a-f]{12}\b")
_TELLING_START = 4
_NUMBERS = {int, float, bool, type(None)}


class Redactor:
    def __init__(self, plan: Plan, printed: Iterable[str] = ()) -> None:
        own = {planned.id: secrets_of(planned.spec.settings) for planned in plan.cells}
        self._masker = Masker(secret_env.known().union(printed, *own.values()))
        specs = [planned.spec for planned in plan.cells if own[planned.id]]
        self._ids = {
            spec.cell: _masked_id(spec.cell, own[spec.cell])
            for spec in specs
            if spec.cell != id_without_secrets(spec)
        }
        # By its column, a param is masked however short it is.
        self._params = {
            (column, spec.settings.params[name])
            for spec in specs
            for name in secret_params(spec.settings)
            for column in (name, f"param_{name}")
        }
        self._masked_text = cache(self._mask_text)

    def text(self, text: str) -> str:
        if self._ids:
            text = _CELL_ID.sub(lambda match: self._ids.get(match[0], match[0]), text)
        return self._masker.text(text)

    def masked(self, data: Value, name: str = "") -> Value:
        """Return a copy of a record, mapping or list, with every text in it masked."""
        copy: Any = data
        if isinstance(data, str) and not isinstance(data, Enum):
            copy = self._masked_text(name, data)
        elif isinstance(data, dict):
            copy = self._masked_values(data)
        elif isinstance(data, list | tuple):
            # A named tuple is made from its items by `_make`.
            copy = getattr(data, "_make", type(data))([self.masked(each, name) for each in data])
        elif isinstance(data, Path):
            copy = data if (text := self.masked(str(data), name)) == str(data) else Path(text)
        elif isinstance(data, Diagnostic):
            copy = self._masked_diagnostic(data)
        elif is_dataclass(data):
            copy = object.__new__(type(data))  # `replace` takes several times as long
            vars(copy).update(self._masked_values(vars(data)))
        return cast(Value, copy)

    def _mask_text(self, name: str, text: str) -> str:
        if (name, text) in self._params:
            return mask_of(text)
        return text and self._masker.value(name, self.text(text))

    def _masked_values(self, data: dict[Any, Any]) -> dict[Any, Any]:
        """Mask the values. Most are numbers or texts, and a call of `masked` for each would take seconds."""
        copy = dict(data)
        for key, each in data.items():
            if type(each) in _NUMBERS or key in _KEPT:
                continue
            copy[key] = (
                self._masked_text(str(key), each) if type(each) is str else self.masked(each, str(key))
            )
        return copy

    def _masked_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        """Mask its sentences and its fields, which may look secret only beside the sentence's words."""
        sentence = str(diagnostic)
        in_sentence = {sentence[start:end] for start, end in secrets_in(sentence)}

        def masked_field(name: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {self.text(key): masked_field(key, each) for key, each in value.items()}
            if isinstance(value, list | tuple):
                return [masked_field(name, each) for each in value]
            text = self.masked(str(value), name)
            for secret in in_sentence:
                text = text.replace(secret, mask_of(secret))
            return value if text == str(value) else text

        cause, remedy = self.text(diagnostic.cause), self.text(diagnostic.remedy)
        copy = Diagnostic(diagnostic.code, cause, remedy, masked_field("", diagnostic.fields))
        # A secret with a full stop in it can reach from the cause into the remedy.
        return copy if str(copy) == self.text(sentence) else Diagnostic(copy.code, self.text(sentence))


def _masked_id(cell: str, values: set[str]) -> str:
    """Replace the start of a secret in an earlier release's id by a star, so that it works as a glob."""
    label, *rest = cell.rsplit("-", 2)
    starts = (re.sub(r"[^A-Za-z0-9.]+", "_", value).strip("_.")[:_TELLING_START] for value in values)
    found = [label.index(start) for start in starts if start and start in label]
    return "-".join([f"{label[: min(found)]}*", *rest]) if found else cell
