"""Writes Markdown that both GitHub and MkDocs render."""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Sequence

_LINK = re.compile(r"\]\(([\w./-]+\.md)(#[\w-]+)?\)")
_WIDTH = 120


def page(path: str, title: str, source: str, blocks: Iterable[str]) -> str:
    """Return the page at this path under docs/. The blocks' links start at docs/, as in the declarations."""

    def from_this_page(link: re.Match[str]) -> str:
        target = "" if link[1] == path else posixpath.relpath(link[1], posixpath.dirname(path) or ".")
        return f"]({target}{link[2] or ''})"

    origin = paragraph(f"*This page is generated from {source}. Edit there, and run `make format`.*")
    return _LINK.sub(from_this_page, "\n\n".join([f"# {title}", origin, *filter(None, blocks)])) + "\n"


def paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), _WIDTH, break_long_words=False, break_on_hyphens=False)


def fenced(language: str, text: str) -> str:
    return f"```{language}\n{textwrap.dedent(text).strip()}\n```"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without the columns that are empty throughout, or nothing if it has no rows."""
    if not (rows := list(rows)):
        return ""
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    lines = [f"| {' | '.join(row[index] for index in kept)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(kept) + "|", *lines[1:]])


def code(value: object) -> str:
    """Return a value as a config or a command line would spell it, or nothing for an empty one."""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if not value:
        return ""
    return f"`{value:g}`" if isinstance(value, float) else f"`{value}`"
