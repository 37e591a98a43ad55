"""Errors that the user can mend."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Names a cause and its remedy, and is shown without a traceback."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    spellings = {option.lower(): option for option in valid}
    if nearest := difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.55):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    return f"Choose from: {', '.join(spellings.values())}." if spellings else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
