"""Lists of nodes as Slurm writes them, such as n[1-4],m7."""

import re
from collections.abc import Iterable
from functools import cache

from trainmark.messages.errors import UserError


@cache
def expand_nodes(nodelist: str) -> tuple[str, ...]:
    """Return each name once, in the order of the list."""
    names: list[str] = []
    for part in re.findall(r"(?:\[[^\]]*\]|[^,\s])+", nodelist):
        names += _expanded(part) if "[" in part else [part]
    return tuple(dict.fromkeys(names))


def folded(names: Iterable[str]) -> str:
    """Write names as such a list, as far as they allow it."""
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # slow to import

    names = list(names)
    try:
        return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:  # as for user@host
        return ",".join(names)


def _expanded(pattern: str) -> list[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # slow to import

    try:
        return list(NodeSet(pattern, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        raise UserError(f"'{pattern}' is no list of nodes. Write it as n1,n2 or n[1-4].") from None
