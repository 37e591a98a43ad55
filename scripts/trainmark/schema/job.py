"""The runs that one job starts together."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Member:
    """One run of a job, as its runner is told of it."""

    cell: str
    repeat: int
    # Its cell has all its repeats, and runs again only for the others to be compared with.
    is_partner: bool = False
    # For `trainmark ab`: where its side lies, and what makes its imports come from there.
    folder: str = "."
    env: dict[str, str] = field(default_factory=dict, hash=False)
