"""Finds the nodes that a workflow holds, and runs jobs on them side by side.

`find_pool` surveys them, `plan.target.PoolTarget(pool)` plans for them, and `direct.execute(scheduler,
pool=pool)` runs the jobs.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from trainmark.config.keys import Config
from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.messages.errors import UserError, counted
from trainmark.plan.build import plan_config
from trainmark.plan.target import Cluster, PoolTarget, Target, ThisMachine, from_profile
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Plan
from trainmark.schema.pool import INSIDE_A_RUN, LEASE, Host, Pool, Reach
from trainmark.store import Store
from trainmark.system.terminal import to_stderr
from trainmark.workflow.pool.allocation import read_allocation
from trainmark.workflow.pool.survey import OnMissing, survey

# Of more missing hosts than this, the rest are only counted.
_MOST_NAMED = 20


def find_pool(hosts: Sequence[str] = (), on_missing: OnMissing = lambda *_: None) -> Pool | None:
    """Survey these ssh hosts, or else the allocation that this process is in. Without either, return None."""
    os.environ.pop(LEASE, None)  # that of a run which has started this workflow
    if hosts:
        pool = survey(Pool(Reach.SSH, tuple(map(Host, hosts))), on_missing)
        _refuse_twins(pool)
        return pool
    if not (job := os.environ.get("SLURM_JOB_ID")) or INSIDE_A_RUN in os.environ:
        return None
    if not shutil.which("srun"):  # as in a container
        to_stderr(f"There is no srun here, so the runs stay on this node of Slurm job {job}.")
        return None
    return survey(read_allocation(job), on_missing)


def _refuse_twins(pool: Pool) -> None:
    """A run on two names of one host would pass for one on two nodes."""
    first_names: dict[str, str] = {}
    for host in pool.hosts:
        if (first := first_names.setdefault(host.identity, host.name)) != host.name:
            raise UserError(f"{first} and {host.name} are the same host. Name it once.")


def choose_target(config: Config, of_profile: Target | None = None) -> Target:
    """Return where `trainmark run` sends a config's runs. It refuses a pool that lacks a host."""
    if isinstance(of_profile, Cluster):
        if config.hosts:
            raise UserError("the config has hosts, and the profile submits to a cluster. Leave one out.")
        os.environ.pop(LEASE, None)
        return of_profile
    named: list[str] = []

    def name_it(host: str, problem: Diagnostic) -> None:
        named.append(host)
        if len(named) <= _MOST_NAMED:
            to_stderr(str(problem))

    if (pool := find_pool(config.hosts, name_it)) is None:
        return ThisMachine()
    if missing := list(pool.missing):
        remedy = "leave them out of hosts" if config.hosts else "ask for an allocation with --exclude"
        raise UserError(
            f"{counted(len(missing), 'host')} cannot be used, so nothing was run: {','.join(missing)}. "
            f"Fix what is said above, or {remedy}."
        )
    return PoolTarget(pool)


def plan_as_run(file: Path, overrides: Mapping[str, str], profile: Path | None, store: Store) -> Plan:
    """Plan a config for the target that `trainmark run` would have here."""
    source = read_source(file)
    config = read_config(source, overrides)
    return plan_config(
        source, config, choose_target(config, from_profile(profile) if profile else None), store
    )
