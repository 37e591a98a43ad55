"""Finds the nodes that a workflow holds, and runs jobs on them side by side.

`find_pool` surveys them, `plan.target.PoolTarget(pool)` plans for them, and `direct.execute(scheduler,
pool=pool)` runs the jobs.
"""

from collections.abc import Callable, Sequence

from trainmark.config.keys import Config
from trainmark.plan.target import Target
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.pool import Pool


def find_pool(
    hosts: Sequence[str] = (), on_missing: Callable[[str, Diagnostic], None] = lambda *_: None
) -> Pool | None:
    """Survey these ssh hosts, or else the allocation that this process is in. Without either, return None."""
    raise NotImplementedError


def choose_target(config: Config, of_profile: Target | None = None) -> Target:
    """Return where `trainmark run` sends a config's runs. It refuses a pool that lacks a host."""
    raise NotImplementedError
