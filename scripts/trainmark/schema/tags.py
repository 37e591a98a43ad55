"""A cell's tag has two parts: the `tag` among its own settings, and then the tag of the whole run."""

from trainmark.schema.errors import UserError


def joined(own_tag: str, run_tag: str) -> str:
    """The one setting that both parts make, and that enters the cell's id."""
    return " ".join(filter(None, [own_tag, run_tag]))


def refuse_empty(tag: str, option: str) -> None:
    """An empty tag on a command line is nearly always a shell variable that was not set."""
    if not tag.strip():
        raise UserError(
            f"{option} is empty, perhaps because a shell variable is not set. Give a tag, or leave it out."
        )
