"""How a setting is declared: as the field of a dataclass, which a worker reads with the standard library.

The keys of a config, its JSON Schema and docs/reference/keys.md are all derived from these declarations.
"""

from collections.abc import Collection
from dataclasses import MISSING, dataclass, field
from typing import Any

# The kinds of benchmark. A benchmark of tasks takes the settings of a command.
BUILTIN, COMMAND, LOGS = "builtin", "command", "logs"


@dataclass(frozen=True, kw_only=True)
class Declaration:
    # Its sentences for the manual and for an editor, in Markdown. Links are relative to docs/.
    doc: str
    # The name of the type in config/values.py that checks it. Without one, the annotation decides: an int is
    # at least 1, a float is positive, and a str is not empty.
    accepts: str = ""
    # The names that it takes, if it takes no others.
    choices: Collection[str] = ()
    # The word by which a config asks for the default, such as `auto`.
    unset: str = ""
    # The default as the manual words it, where the field's own would mislead.
    shown_default: str = ""
    # Whether a list makes it an axis of the grid.
    axis: bool = True
    # Whether it enters a cell's id. None leaves that to its class: the fields of `Settings` do.
    identity: bool | None = None
    # Whether the tables have a column for it. None means that they do if it is an axis.
    column: bool | None = None
    # The kinds that take it are those that have its class, and run something. These two change that.
    only_for: str = ""
    also_for: str = ""
    # The settings of one group are ways to say one thing. A level may give one, which overrides them all.
    group: str = ""
    # Whether the values of defaults, benchmark and case add up. Otherwise the innermost counts.
    adds_up: bool = False
    in_case: bool = True
    cluster_only: bool = False
    # Whether it steers the timed part, which a command has only under `timed: true` or `trainmark.timed`.
    timing: bool = False
    # Whether it belongs to the timing of an unedited script.
    watching: bool = False


def setting(default: object, doc: str, **facts: Any) -> Any:
    """Declare a field that a config can give. `facts` are those of `Declaration`."""
    metadata = {Declaration: Declaration(doc=doc, **facts)}
    if isinstance(default, dict | list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


# The default of a setting that must be given.
REQUIRED = MISSING
