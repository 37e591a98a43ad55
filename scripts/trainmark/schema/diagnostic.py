"""A problem or a note about a run, a cell or a comparison, as data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Diagnostic:
    """Logic decides by `code` and `fields`. The two sentences are for people, and come from messages/."""

    code: str
    cause: str
    remedy: str = ""
    # The values that the sentences name. They are JSON values, because run.json stores them.
    fields: dict[str, Any] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return f"{self.cause.removesuffix('.')}. {self.remedy}" if self.remedy else self.cause
