"""A cell's tag has two parts: the `tag` among its own settings, and then the tag of the whole run."""

from collections.abc import Iterable
from itertools import takewhile

from trainmark.messages.errors import UserError


def joined(own_tag: str, run_tag: str) -> str:
    """Return the cell's whole tag, which enters its id."""
    return " ".join(filter(None, [own_tag, run_tag]))


def without_shared_ending(tags: Iterable[str]) -> list[str]:
    """Return the tags without the words that end them all, which are taken for the tag of the run."""
    words = [tag.split() for tag in tags]
    from_the_end = zip(*(each[::-1] for each in words), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, from_the_end)))
    return [" ".join(each[: len(each) - shared]) for each in words]


def refuse_empty(tag: str, option: str) -> None:
    """Refuse an empty tag on a command line, which is nearly always a shell variable that was not set."""
    if not tag.strip():
        raise UserError(
            f"{option} is empty, perhaps because a shell variable is not set. Give a tag, or leave it out."
        )
