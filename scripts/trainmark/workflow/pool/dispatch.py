"""Runs the jobs of a round on the hosts of a pool, side by side."""

import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue

from trainmark.launch.runner import TRY_WITH_WHOLE_MACHINE
from trainmark.launch.warm_runner import WARM_RUNNER
from trainmark.launch.warm_runner.server import warm_runner
from trainmark.messages.pool import PoolMessage
from trainmark.plan.nodes.chooser import NodeChooser
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.pool import Pool, Reach
from trainmark.schema.settings import CommandSettings, ProbeSettings
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.system.terminal import PROGRESS, to_stderr
from trainmark.workflow.pool import head
from trainmark.workflow.pool.allocation import silent_nodes
from trainmark.workflow.pool.jobs import PoolJob, lease_for
from trainmark.workflow.pool.leases import Leases, Request
from trainmark.workflow.pool.stopping import Ending
from trainmark.workflow.pool.stopping import Stopped as Stopped
from trainmark.workflow.pool.survey import survey

_LONGEST_SLEEP_SECONDS = 1.0
_SECONDS_BETWEEN_ROLL_CALLS = 20
# A runner gives its processes three seconds, and ssh may have to give up a cut link.
_SECONDS_TO_END = 45
# A host's failure can look like any of these.
_SUSPECT = (Status.INTERRUPTED, Status.FAILED, Status.TIMEOUT)


class Watcher:
    """Hears of a pool's jobs, in the main thread."""

    def begin_job(self, job: Job, log: Path) -> None:
        """`log` has what its runner says."""

    def end_job(self, job: Job, has_failed: bool) -> None:
        """Its runs are stored by now."""

    def lose_host(self, name: str, problem: Diagnostic) -> None:
        to_stderr(f"{name} gets no more runs: {problem}")


@dataclass(eq=False)
class _Started:
    request: Request
    job: PoolJob
    hosts: list[str]
    process: subprocess.Popen[bytes]
    # Those of its hosts that no longer answered after it.
    lost: dict[str, Diagnostic] = field(default_factory=dict)


class Dispatcher:
    """Has one process and one thread for each job that runs, and sleeps until one of them ends."""

    def __init__(
        self, pool: Pool, invocation: str, most_jobs: int | None, watcher: Watcher | None, deadline: float
    ) -> None:
        """Without a watcher, each runner prints a line when its run ends."""
        self._pool, self._invocation, self._deadline = pool, invocation, deadline
        self._most_jobs = min(most_jobs or len(pool.hosts), head.most_at_once())
        self._watcher, self._has_watcher = watcher or Watcher(), watcher is not None
        self._hosts = {host.name: host for host in pool.hosts}
        self._chooser, self._leases, self._ending = NodeChooser(pool), Leases(pool), Ending(pool.job)
        self._problems: dict[str, Diagnostic] = {}
        # The commands that have turned out to need the processor.
        self._busy_cells: set[str] = set()
        self._waiting: dict[Request, None] = {}
        self._running: set[_Started] = set()
        # None only wakes the main thread.
        self._ended: SimpleQueue[_Started | None] = SimpleQueue()

    def run(self, jobs: list[Job]) -> None:
        """Return when all have ended, or at the deadline. Raises Stopped, or KeyboardInterrupt."""
        self._waiting = dict.fromkeys(map(self._request, jobs))
        with ExitStack() as held:
            held.enter_context(self._ending.hearing_signals(lambda: self._ended.put(None)))
            if self._pool.head:
                held.enter_context(head.on_last_cores())
            if self._pool.reach is Reach.SSH and len(jobs) > 2 and WARM_RUNNER not in os.environ:
                held.enter_context(warm_runner())
            if self._pool.reach is Reach.SRUN:  # ssh notices a dead host by itself
                held.callback((is_over := threading.Event()).set)
                threading.Thread(target=self._end_jobs_on_dead_nodes, args=[is_over], daemon=True).start()
            reason = None
            try:
                self._give_up_hopeless()
                while (self._waiting or self._running) and time.monotonic() < self._deadline:
                    if reason := self._ending.reason():
                        break
                    self._start_what_fits()
                    self._collect()
            finally:
                self._end_all(reason)
        if self._ending.signal is signal.SIGINT:
            raise KeyboardInterrupt
        if reason := reason or (self._ending.reason() if self._ending.signal else None):
            raise Stopped(reason)

    def _request(self, job: Job) -> Request:
        spec, settings = job[0].spec, job[0].spec.settings
        choice = self._chooser.choice_for(spec)
        for partner in job[1:]:
            choice = replace(choice, others=choice.others & self._chooser.choice_for(partner.spec).others)
        is_link = isinstance(settings, ProbeSettings) and settings.nodes > 1
        # The runner finds out whether a command needs the processor after all.
        is_plain = isinstance(settings, CommandSettings) and not (settings.timed or settings.paired)
        may_be_idle = is_plain and settings.nodes == 1 and spec.cell not in self._busy_cells
        return Request(job, settings.nodes, choice, can_share_machine=is_link or may_be_idle)

    def _start_what_fits(self) -> None:
        for request, hosts in self._leases.grant(self._waiting, self._most_jobs - len(self._running)):
            del self._waiting[request]
            job = PoolJob(request.job, self._invocation, Store())
            shares = self._leases.shares_machine(request, hosts)
            lease = lease_for(request.job, self._pool, [self._hosts[name] for name in hosts], shares)
            self._watcher.begin_job(request.job, job.log)
            env = {PROGRESS: os.environ.get(PROGRESS, "lines")} if self._has_watcher else {}
            self._running.add(started := _Started(request, job, hosts, job.start(lease, env)))
            threading.Thread(target=self._follow, args=[started], daemon=True).start()

    def _follow(self, started: _Started) -> None:
        """Wait for a job in a thread of its own, and ask after its hosts if it has not ended well."""
        try:
            if started.process.wait() == 0:
                started.job.wait_for_records()
            is_suspect = any(not run or run.status in _SUSPECT for run in started.job.records())
            if is_suspect and not (started.lost or self._ending.signal or self._ending.ask_slurm()):
                started.lost = self._dead_among(started.hosts)
        finally:
            self._ended.put(started)

    def _end_jobs_on_dead_nodes(self, is_over: threading.Event) -> None:
        """srun waits for a step whose node has died for as long as the allocation lasts."""
        while not is_over.wait(_SECONDS_BETWEEN_ROLL_CALLS):
            silent, running = silent_nodes(), list(self._running)
            suspects = [name for started in running for name in started.hosts if name in silent]
            dead = self._dead_among(suspects) if suspects else {}
            for started in running:
                if lost := {name: dead[name] for name in started.hosts if name in dead}:
                    started.lost = lost
                    started.process.terminate()

    def _dead_among(self, names: list[str]) -> dict[str, Diagnostic]:
        return survey(replace(self._pool, hosts=tuple(self._hosts[name] for name in names))).missing

    def _collect(self) -> None:
        """Sleep until a job ends, and then see to all that have."""
        seconds = max(0, min(_LONGEST_SLEEP_SECONDS, self._deadline - time.monotonic()))
        with suppress(Empty):
            while (started := self._ended.get(timeout=seconds)) in self._running:
                if self._is_cut(started):
                    return
                self._running.remove(started)
                self._conclude(started)
                seconds = 0

    def _is_cut(self, started: _Started) -> bool:
        """Tell whether the pool's own end is what ended a job. `_end_all` then sees to it."""
        if started.lost:  # no host answers once the allocation has ended
            self._ending.ask_slurm()
        return self._ending.reason() is not None

    def _conclude(self, started: _Started) -> None:
        request, job, status = started.request, started.job, started.process.returncode
        for name, problem in started.lost.items():
            self._problems[name] = problem
            self._leases.lose(name)
            self._watcher.lose_host(name, problem)
        self._leases.release(started.hosts)
        has_begun = any(job.records())
        if status == TRY_WITH_WHOLE_MACHINE and request.can_share_machine:
            self._busy_cells.add(request.job[0].spec.cell)
            self._waiting = dict.fromkeys(self._request(each.job) for each in [request, *self._waiting])
        elif started.lost and not has_begun:
            self._waiting = {request: None} | self._waiting
        else:
            if started.lost:
                job.interrupt(self._loss_of(list(started.lost)), also_unstarted=True)
            elif status and not has_begun:
                reason = PoolMessage.RUNNER_DID_NOT_START(hosts=started.hosts, log=str(job.log))
                job.interrupt(reason, also_unstarted=True)
            self._watcher.end_job(request.job, has_failed=bool(status or started.lost))
        if started.lost:
            self._give_up_hopeless()

    def _give_up_hopeless(self) -> None:
        for request in list(self._waiting):
            required, others = request.choice.required, request.choice.others
            is_unfit = len(required) + len(others) < request.nodes or set(required) - self._hosts.keys()
            if (lost := self._leases.lost_hosts_of(request)) or is_unfit:
                del self._waiting[request]
                obstacle = self._chooser.obstacle(request.job[0].spec) or PoolMessage.POOL_KIND_DIFFERS()
                job = PoolJob(request.job, self._invocation, Store())
                self._watcher.begin_job(request.job, job.log)
                job.interrupt(self._loss_of(lost) if lost else obstacle, also_unstarted=True)
                self._watcher.end_job(request.job, has_failed=True)

    def _loss_of(self, hosts: list[str]) -> Diagnostic:
        return PoolMessage.POOL_LOST_HOST(hosts=hosts, cause=self._problems[hosts[0]].cause)

    def _end_all(self, reason: Diagnostic | None) -> None:
        running, self._running, deadline = self._running, set(), time.monotonic() + _SECONDS_TO_END
        for started in running:
            started.process.send_signal(signal.SIGINT)
        for started in running:
            with suppress(subprocess.TimeoutExpired):
                started.process.wait(max(0, deadline - time.monotonic()))
            started.process.kill()
            if reason:
                started.job.interrupt(reason, also_unstarted=False)
                self._watcher.end_job(started.request.job, has_failed=False)
