"""Starts the runner of one job of a pool, and records what that runner could not know or write."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from trainmark.launch.machine_lock import lock_identity
from trainmark.launch.remote import command_on
from trainmark.launch.warm_runner import WARM_RUNNER
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import JOB_LOGS, run_dir
from trainmark.schema.hosts import HOST
from trainmark.schema.launchers import task_count
from trainmark.schema.pool import Host, Lease, Pool, Reach
from trainmark.schema.run import Run, is_settled, now
from trainmark.schema.status import Status
from trainmark.store import Store, names_in
from trainmark.store.jobs import write_members
from trainmark.system.processes.process_tree import die_with

# For so long, NFS may hide from the head what a node has written.
_LATENCY_SECONDS = 60


def lease_for(job: Job, pool: Pool, hosts: list[Host], shares_machine: bool) -> Lease:
    one_of_each = {host.machine: host.name for host in hosts if host.machine}
    # A lock that the head has too is taken there, which spares a login.
    has_remote_locks = _stays_on_the_head(job, pool.reach) and one_of_each.keys() != {lock_identity()}
    return Lease(
        pool.reach,
        [host.name for host in hosts],
        lock_hosts=list(one_of_each.values()) if has_remote_locks else [],
        shares_machine=shares_machine,
        gres_gpus=[host.gres_gpus for host in hosts],
        origin=pool.origin,
    )


def _stays_on_the_head(job: Job, reach: str) -> bool:
    """Only the head reaches ssh hosts, and can say that one was lost. Turns need their runner beside them."""
    return reach == Reach.SSH and len(job) == 1


@dataclass(frozen=True)
class PoolJob:
    runs: Job
    invocation: str
    store: Store

    @property
    def log(self) -> Path:
        return JOB_LOGS / self.invocation / f"{self.runs[0].spec.cell}-r{self.runs[0].repeat}.log"

    def start(self, lease: Lease, variables: dict[str, str]) -> subprocess.Popen[bytes]:
        """Call this in the main thread, since the kernel ends the job with the thread that started it."""
        first, head = self.runs[0], os.getpid()
        write_members(self.store, self.invocation, [run.member for run in self.runs])
        command = [sys.executable, "-P", "-m", "trainmark.launch", first.spec.cell, str(first.repeat)]
        command, env = [*command, self.invocation], os.environ | variables | lease.as_variable()
        if not _stays_on_the_head(self.runs, lease.reach):
            command = command_on(lease.reach, lease.hosts[0], command, lease.gres_gpus[0])
            env.pop(WARM_RUNNER, None)
            env |= {HOST: lease.hosts[0]} if task_count(first.spec) == 1 else {}

        def before_exec() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell starts a background job without it
            die_with(head, signal.SIGINT)

        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # a second SIGINT, from the terminal, would make srun kill its step
                preexec_fn=before_exec,
            )

    def records(self) -> list[Run | None]:
        """Return what this job has recorded of each run that is not only a partner."""
        return [self._own_record(run) for run in self.runs if not run.is_partner]

    def wait_for_records(self) -> None:
        """Wait until the head sees the results of a job that has ended well."""
        deadline = time.monotonic() + _LATENCY_SECONDS
        for run in (run for run in self.runs if not run.is_partner):
            while not is_settled(self._fresh_record(run), run.spec) and time.monotonic() < deadline:
                time.sleep(0.2)

    def interrupt(self, reason: Diagnostic, also_unstarted: bool) -> None:
        """Give this reason to the runs that have no result, or whose failure it may have caused."""
        for run in self.runs:
            if own := self._own_record(run):
                if own.status is Status.OK or (len(self.runs) > 1 and is_settled(own, run.spec)):
                    continue
            elif also_unstarted and not (run.is_partner or is_settled(self._fresh_record(run), run.spec)):
                self.store.set_attempt_aside(*run.key)
                own = Run(Status.INTERRUPTED, started=now(), invocation=self.invocation)
            else:
                continue
            cut = replace(own.with_status(Status.INTERRUPTED, reason), ended=own.ended or now())
            self.store.write_run(*run.key, cut)

    def _own_record(self, run: DueRun) -> Run | None:
        record = self._fresh_record(run)
        return record if record and record.invocation == self.invocation else None

    def _fresh_record(self, run: DueRun) -> Run | None:
        folder = self.store.root / run_dir(*run.key)
        for each in (folder.parent, folder):  # listing a folder makes NFS look again
            names_in(each)
        return self.store.read_run(*run.key)
