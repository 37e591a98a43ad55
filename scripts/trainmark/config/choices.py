"""Validation of names from a fixed list, and how a type tells the manual which values it takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import BeforeValidator, WithJsonSchema

from trainmark.messages.errors import suggest


@dataclass(frozen=True)
class Accepts:
    """An annotation that words, in Markdown, which values a type takes. It checks nothing."""

    text: str


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def one_of(names: Iterable[str], **aliases: str) -> Callable[[object], str]:
    """Return a validator that forgives letter case and spaces, and offers the nearest name otherwise."""
    valid = list(names)
    spellings = {name.lower(): name for name in valid} | aliases

    def choose(value: object) -> str:
        if not isinstance(value, str):
            raise ValueError(f"give one name. {suggest('', valid)}")
        if (name := spellings.get(value.strip().lower())) is None:
            raise ValueError(f"unknown value '{value}'. {suggest(value, valid)}")
        return name

    return choose


def choice(names: Iterable[str], **aliases: str) -> tuple[BeforeValidator, WithJsonSchema, Accepts]:
    """Return the annotations of a key that takes one of these names, which an editor then offers."""
    names = list(names)
    offer = WithJsonSchema({"type": "string", "examples": names})
    return BeforeValidator(one_of(names, **aliases)), offer, Accepts(listed(names))
