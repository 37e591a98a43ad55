"""Errors that the user can fix, and the helpers that word them."""

from collections.abc import Iterable

# Of more valid names than this, a message offers only the nearest.
_MOST_LISTED = 20
_NEAREST = 4


class UserError(Exception):
    """An error that names a cause and its remedy, and is shown without a traceback."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the valid name that was probably meant, or else a short list."""
    import difflib  # every run imports this module, and few need this

    spellings = {option.lower(): option for option in valid}
    if nearest := difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.55):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    if name and len(spellings) > _MOST_LISTED:
        nearest = difflib.get_close_matches(name.lower(), spellings, n=_NEAREST, cutoff=0)
        return f"The nearest are: {', '.join(spellings[each] for each in nearest)}."
    return f"Choose from: {', '.join(spellings.values())}." if spellings else ""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
