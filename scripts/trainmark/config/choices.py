"""Validation of names from a fixed list."""

from collections.abc import Callable, Iterable

from pydantic import BeforeValidator, WithJsonSchema

from trainmark.messages.errors import suggest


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


def choice(names: Iterable[str], **aliases: str) -> tuple[BeforeValidator, WithJsonSchema]:
    """Return the annotations of a key that takes one of these names, which an editor then offers."""
    names = list(names)
    return BeforeValidator(one_of(names, **aliases)), WithJsonSchema({"type": "string", "examples": names})
