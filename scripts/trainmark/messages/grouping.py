"""Tells which diagnostics say the same thing, so that a report says it once."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

from trainmark.messages.advice import RERUN_FIELD
from trainmark.schema.diagnostic import Diagnostic

# The only number that tells one cause from another.
_EXIT_STATUS_FIELD = "exit_status"
# In quoted text, such as a line of a log: a number, an address, or a path that holds a cell's id.
_WORD_WITH_A_DIGIT = re.compile(r"(?<!status )(?<!\S)\S*\d\S*")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def kind_of(diagnostic: Diagnostic) -> Hashable:
    """Return a key that is the same for diagnostics that differ only in their numbers."""
    fields = {name: value for name, value in _fields(diagnostic).items() if name != RERUN_FIELD}
    texts = (without_digits(value) for value in _values(fields) if isinstance(value, str))
    return diagnostic.code, fields.get(_EXIT_STATUS_FIELD), *dict.fromkeys(texts)


def size_of(diagnostic: Diagnostic) -> float:
    """Return the first number in its fields, by which the gravest of one kind is chosen."""
    for value in _values(_fields(diagnostic)):
        if isinstance(value, int | float):
            return value
        if found := _NUMBER.search(str(value)):
            return float(found[0])
    return 0


def without_digits(quoted: str) -> str:
    """Drop the words that differ from cell to cell, from text that we quote and did not word."""
    return _WORD_WITH_A_DIGIT.sub("", quoted)


def _fields(diagnostic: Diagnostic) -> dict[str, Any]:
    # An earlier release stored only a sentence, which is then all that there is to go by.
    return diagnostic.fields or {"cause": diagnostic.cause}


def _values(fields: dict[str, Any]) -> Iterator[Any]:
    for value in fields.values():
        yield from value if isinstance(value, list | tuple) else [value]
