"""Finds the plan of the latest start in this folder, and plans a config for the same place."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.messages.errors import UserError
from trainmark.plan.build import plan_config
from trainmark.plan.schedule.due import DueRun, due_runs
from trainmark.plan.stored.plan_file import read_plan
from trainmark.plan.target import Allocation, Cluster, Target, ThisMachine
from trainmark.schema.files import SCRATCH, STORED_PLAN
from trainmark.schema.plan import Plan
from trainmark.schema.pool import SSH_ORIGIN, CellDefaults
from trainmark.store import Store
from trainmark.workflow.rounds import Rounds


def latest_plan() -> Plan | None:
    """Return the plan of the workflow that runs or was killed, or else that of the latest report."""
    for path in _plan_files():
        with suppress(UserError, OSError):  # that of a dry run is empty
            if plan := read_plan(Store(path.parents[1])):
                return plan
    return None


def _plan_files() -> dict[Path, float]:
    """Return each with the time when it was written, the latest first."""
    times = {}
    for path in [*(folder / STORED_PLAN for folder in SCRATCH.glob("*")), STORED_PLAN]:
        with suppress(OSError):
            if (stat := path.stat()).st_size:
                times[path] = stat.st_mtime
    return dict(sorted(times.items(), key=lambda item: -item[1]))


def last_start() -> float:
    """Return when a workflow has last written its plan here."""
    return max(_plan_files().values(), default=0)


def tag_of(plan: Plan | None) -> dict[str, str]:
    """Return the `--config tag=` that the plan's workflow was started with."""
    tags = [word for word in shlex.split(plan.command if plan else "") if word.startswith("tag=")]
    return {"tag": tags[-1].removeprefix("tag=")} if tags else {}


def replan(
    file: Path, overrides: Mapping[str, str], targets: list[Target] | None, latest: Plan | None
) -> tuple[Plan, list[DueRun], Store]:
    """Plan for the target that gives most cells of the latest plan, since no file names its profile."""
    source = read_source(file)
    config = read_config(source, {key: text for key, text in overrides.items() if key != "rerun"})
    if targets is None:
        # To ask ssh hosts for their hardware would disturb the runs on them.
        on_hosts: list[Target] = [Allocation(CellDefaults(device), SSH_ORIGIN) for device in ("cpu", "gpu")]
        targets = on_hosts if config.hosts else [ThisMachine(), *_clusters_of(latest)]
    known = {planned.id: planned for planned in latest.cells} if latest else {}
    plans = [(plan_config(source, config, target, store := Store()), store) for target in targets]
    plan, store = max(plans, key=lambda each: sum(planned.id in known for planned in each[0].cells))
    for planned in plan.cells if config.hosts else []:
        planned.skip_reason = planned.skip_reason or known.get(planned.id, planned).skip_reason
    jobs = Rounds(plan, store, overrides.get("rerun", "")).next_round(at_once=True)
    return plan, [run for job in jobs for run in job], store


def _clusters_of(plan: Plan | None) -> Iterator[Target]:
    """Yield each target that may have placed the plan's cells."""
    specs = [planned.spec for planned in plan.cells if planned.spec.settings.cluster] if plan else []
    places = {(s.settings.device, s.settings.partition, s.settings.constraint, s.origin) for s in specs}
    defaults = {
        (device, *own, origin)
        for device, partition, constraint, origin in places
        for own in product([partition, ""], [constraint, ""])
    }
    for device, partition, constraint, origin in sorted(defaults):
        yield Allocation(CellDefaults(device, partition, constraint), origin)
        yield Cluster(device, partition, constraint, {}, origin)


def due_in(plan: Plan, store: Store) -> list[DueRun]:
    tried = {planned.id for planned in plan.cells if planned.is_only_tried}
    return [run for run in due_runs(plan, store, set()) if run.spec.cell not in tried]
