"""One call of `trainmark accept` on the nodes that it can reach, from their survey to the report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import filelock

from trainmark.messages.errors import UserError
from trainmark.plan.schedule.jobs import Job
from trainmark.plan.stored.plan_file import write_plan
from trainmark.plan.target import PoolTarget
from trainmark.schema import files
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Acceptance, Trial
from trainmark.schema.plan import Plan
from trainmark.schema.pool import Pool
from trainmark.store import Store
from trainmark.store.earlier_reports import set_report_aside, set_verdicts_aside
from trainmark.store.ownership import refuse_foreign
from trainmark.store.reports import check_room_for_report
from trainmark.system import machine
from trainmark.system.file_contents import digest
from trainmark.system.folders import check_writable
from trainmark.system.terminal import to_stderr
from trainmark.workflow import direct
from trainmark.workflow.accept.calls import Call
from trainmark.workflow.accept.cells import TrialPlanner
from trainmark.workflow.accept.fleet import fleet_of
from trainmark.workflow.accept.policy import UntilJudged, plan_for
from trainmark.workflow.accept.progress import Progress
from trainmark.workflow.accept.site import Site
from trainmark.workflow.pool import find_pool
from trainmark.workflow.pool.dispatch import Watcher
from trainmark.workflow.reporting import report_on
from trainmark.workflow.rounds.scheduler import Scheduler
from trainmark.workflow.scratch import Conclusion

_LOCK = files.SCRATCH / "acceptance.lock"
_STORE = Store()


@dataclass(frozen=True)
class Request:
    """What the user has asked for."""

    site: Site
    # The command line, for advice.
    command: str
    # ssh hosts. Without any, the nodes are those of the allocation.
    hosts: Sequence[str] = ()
    # Of the allocation's nodes, only these.
    only: Sequence[str] = ()
    # The nodes that Slurm could not put into the allocation, each with its state and reason.
    withheld: Mapping[str, str] = field(default_factory=dict)
    jobs: int | None = None
    # How long each probe and training run is timed. With 0, each has its own default.
    seconds: float = 0


@contextmanager
def own_folder() -> Iterator[None]:
    """Keep other acceptances out of the working directory, and check that there is room for the report."""
    check_writable()
    _LOCK.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(_LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise UserError(
            "another acceptance runs in this folder. Wait for it, or use another folder."
        ) from None
    with lock:
        _STORE.refuse_newer_results()
        refuse_foreign([files.STORED_PLAN])
        check_room_for_report(_STORE, plan_for([]))
        yield


def accept_nodes(request: Request) -> Conclusion:
    """Measure until every node has its verdict, and write the report."""
    progress = Progress()
    pool = _survey(request, progress)
    hosts = fleet_of(pool, request.withheld, request.site.device)
    progress.name_fleet(hosts)
    call = Call(_STORE, _circumstances(request, pool))
    if call.is_resumed:
        to_stderr("An interrupted acceptance of these nodes is resumed.")
    planner = TrialPlanner(request.site, hosts, PoolTarget(pool), _STORE, request.seconds)
    policy = UntilJudged(
        hosts, partial(planner.cell, call=call.name), _STORE, partial(_begin_round, progress)
    )
    watcher = _Watcher(policy, progress)
    try:
        with call.resumable():
            direct.execute(Scheduler([policy]), pool=pool, jobs=request.jobs, watcher=watcher)
    except KeyboardInterrupt:
        to_stderr(f"Interrupted, so no node has a verdict. To resume, run: {request.command}")
        raise
    return _report(policy.plan, request)


def _begin_round(progress: Progress, so_far: Acceptance, due: list[Trial]) -> None:
    """The earlier verdicts hold until a node is measured anew."""
    if folder := set_verdicts_aside(_STORE):
        to_stderr(f"The earlier verdicts, with {files.EXCLUDE_TXT.name}, have moved to {folder}.")
    progress.begin_round(so_far, due)


def report_withheld(request: Request) -> Conclusion:
    """Write the report on nodes of which Slurm would give us none."""
    return _report(plan_for(fleet_of(None, request.withheld, request.site.device)), request)


def _survey(request: Request, progress: Progress) -> Pool:
    if (pool := find_pool(request.hosts, progress.name_missing)) is None:
        raise UserError("the nodes of this job cannot be reached from here. Run it where srun works.")
    if request.only:
        if unknown := set(request.only) - {*(host.name for host in pool.hosts), *pool.missing}:
            raise UserError(
                f"--nodelist: this allocation does not have {', '.join(sorted(unknown))}. "
                "Leave the allocation, and they get a job of their own."
            )
        only = set(request.only)
        hosts = tuple(host for host in pool.hosts if host.name in only)
        pool = replace(pool, hosts=hosts, missing={n: why for n, why in pool.missing.items() if n in only})
    if not pool.hosts:
        # The cause is then more likely here, as with a key that ssh lacks.
        raise UserError("no node answers, so none was judged. Fix what is said above, and run again.")
    return pool


def _circumstances(request: Request, pool: Pool) -> str:
    """Hash what must be unchanged for an interrupted call to resume. A reboot changes a host."""
    variables = machine.inherited_env() | {"interface": os.environ.get("TRAINMARK_INTERFACE", "")}
    hosts = [asdict(host) for host in pool.hosts]
    return digest([pool.reach, hosts, request.site.source.data, request.jobs, request.seconds, variables])


def _report(plan: Plan, request: Request) -> Conclusion:
    plan.command = request.command
    if folder := set_report_aside(_STORE):
        to_stderr(f"The report that was here has moved to {folder}. Its results are as they were.")
    write_plan(_STORE, plan)
    return report_on(plan, _STORE)


class _Watcher(Watcher):
    def __init__(self, policy: UntilJudged, progress: Progress) -> None:
        self._policy, self._progress = policy, progress

    def end_job(self, job: Job, has_failed: bool) -> None:
        self._progress.end_run()

    def lose_host(self, name: str, problem: Diagnostic) -> None:
        self._policy.lose(name, problem)
        self._progress.name_missing(name, problem)
