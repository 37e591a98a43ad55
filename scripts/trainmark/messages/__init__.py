"""The wording of every diagnostic, in one module for each stage.

A stage says what it found as `RunMessage.TIMEOUT(seconds=60)`, and other code asks for that with
`RunMessage.TIMEOUT.matches(diagnostic)`. So a sentence can be rewritten without any effect on a result.
"""

from enum import Enum
from string import Formatter
from typing import Any

from trainmark.messages.errors import counted
from trainmark.schema.diagnostic import Diagnostic


class Message(Enum):
    """Each member is a template for the cause, and may have a second one for the remedy.

    Besides Python's own formats, `{runs:count run}` gives "2 runs", and `{hosts:list}` gives "a, b".
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        self.templates = cause, remedy

    @property
    def code(self) -> str:
        return self.name.lower()

    def __call__(self, **fields: Any) -> Diagnostic:
        cause, remedy = (_Formatter().format(text, **fields) for text in self.templates)
        return Diagnostic(self.code, cause, remedy, fields)

    def matches(self, diagnostic: Diagnostic | None) -> bool:
        return diagnostic is not None and diagnostic.code == self.code


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec.startswith("count "):
            return counted(value, format_spec.removeprefix("count "))
        return ", ".join(map(str, value)) if format_spec == "list" else format(value, format_spec)
