"""What we need of Snakemake, and its public interfaces do not offer. Each function says why.

Tests fail if an upgrade changes one of these names.
"""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from trainmark.workflow.slurm.commands import CONFIG_VARIABLES

_SLURM_PLUGIN = "snakemake_executor_plugin_slurm"
# Snakemake's default for --seconds-between-status-checks.
_USUAL_PAUSE = 10


def default_resources(workflow: Any) -> dict[str, Any]:
    """Return the profile's default resources. Each has its `raw` value, and can `evaluate` itself.

    A rule's resource function cannot fall back on the default, and the public setting may be unparsed.
    """
    return dict(workflow.resource_settings._parsed_default_resources)


def add_hooks(workflow: Any, start: Callable[[], None], finish: Callable[[bool], None]) -> None:
    """Call `start` before the first job, and `finish` after the last, with whether a job has failed.

    Snakemake ignores the `onstart`, `onsuccess` and `onerror` of a module, and keeps only one of each.
    """

    def in_turn(*handlers: Callable[[Any], object]) -> Callable[[Any], object]:
        return lambda log: [handler(log) for handler in handlers]

    workflow._onstart = in_turn(lambda _: start(), workflow._onstart)
    workflow._onsuccess = in_turn(workflow._onsuccess, lambda _: finish(False))
    workflow._onerror = in_turn(workflow._onerror, lambda _: finish(True))


def give_default_resource(workflow: Any, name: str, amount: int) -> None:
    """Give a resource to every rule that does not name it, also in a workflow that includes ours.

    Default resources are fixed on the command line, and copied into each rule before a module is read.
    """
    for rule in workflow.rules:
        if name not in list(rule.resources):
            rule.resources[name] = amount


def mend_slurm_plugins() -> None:
    """Make Slurm's two plugins keep SLURM_CONF, and the folders for the logs of jobs that still wait.

    The first has no setting. The second has one, but a profile that was copied earlier lacks it.
    """
    kept = {name: os.environ[name] for name in CONFIG_VARIABLES if name in os.environ}
    plugin: Any = sys.modules.get(_SLURM_PLUGIN)
    if plugin:
        delete = plugin.delete_slurm_environment

        def delete_the_others() -> None:
            delete()
            os.environ.update(kept)

        plugin.delete_slurm_environment = delete_the_others
        plugin.delete_empty_dirs = lambda _folder: None
    step: Any = sys.modules.get(f"{_SLURM_PLUGIN}_jobstep")
    if step:

        def start(command: Any, *, env: dict[str, str], **options: Any) -> Any:
            return subprocess.Popen(command, env=env | kept, **options)

        step.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})


def name_slurm_jobs(workflow: Any, name_of: Callable[[Any], str]) -> None:
    """Give a job the name that `name_of` finds for its wildcards, if it finds one.

    The plugin names all jobs by one UUID, and asks for their states by it. It gets a list of all the names.
    """
    executor = workflow.scheduler._executor
    plugin: Any = sys.modules[_SLURM_PLUGIN]
    command_for, uuid = plugin.get_submit_command, executor.run_uuid
    names = {uuid}

    def named_command(job: Any, params: dict[str, Any], **more: Any) -> Any:
        names.add(name := (not job.is_group() and name_of(job.wildcards)) or uuid)
        executor.run_uuid = ",".join(sorted(names))
        return command_for(job, params | {"run_uuid": name}, **more)

    plugin.get_submit_command = named_command


def watch_active_jobs(workflow: Any, find_ended: Callable[[dict[str, list[Path]]], dict[str, str]]) -> None:
    """After each check by Slurm's plugin, let `find_ended` end more jobs: with an error message, or none.

    The plugin has no setting for its status check, and loses or waits for ever for some jobs.
    """
    executor, reported = workflow.scheduler._executor, set()
    check, pause = (
        executor.check_active_jobs,
        workflow.remote_execution_settings.seconds_between_status_checks,
    )

    def noting(report: Callable[..., None]) -> Callable[..., None]:
        def note_and_report(job_info: Any, *more: Any, **named: Any) -> None:
            reported.add(job_info.external_jobid)
            report(job_info, *more, **named)

        return note_and_report

    async def check_and_ask(jobs: list[Any]) -> AsyncIterator[Any]:
        async for _ in check(jobs):
            pass  # when its query fails, the plugin yields no job, and so would lose them all
        if pause != _USUAL_PAUSE:  # which the plugin would ignore, and lengthen up to three minutes
            executor.next_seconds_between_status_checks = pause
        active = {each.external_jobid: each for each in jobs if each.external_jobid not in reported}
        # squeue knows the jobs of this cluster only.
        outputs = {
            number: [Path(name) for name in each.job.output]
            for number, each in active.items()
            if not any(map(each.job.resources.get, ("cluster", "clusters", "slurm_cluster")))
        }
        for number, message in (find_ended(outputs) if outputs else {}).items():
            job = active.pop(number)
            if message:
                log = (job.aux or {}).get("slurm_logfile")
                executor.report_job_error(job, msg=message, aux_logs=[str(log)] if log else [])
            else:
                executor.report_job_success(job)
        for job in active.values():
            yield job

    executor.report_job_error = noting(executor.report_job_error)
    executor.report_job_success = noting(executor.report_job_success)
    executor.check_active_jobs = check_and_ask


def go_on_after_failure(workflow: Any, applies_to: Callable[[Any], bool]) -> None:
    """Once such a job has used up its retries, run the jobs that wait for it as if it had succeeded.

    `--keep-going` runs only independent jobs, and a job that Slurm kills cannot hide its failure itself.
    """
    scheduler = workflow.scheduler
    fail = scheduler.error_callback

    def fail_or_go_on(job: Any) -> None:
        is_final = applies_to(job) and job.attempt > job.restart_times
        (scheduler._proceed if is_final else fail)(job)

    scheduler.error_callback = fail_or_go_on


def select_jobs_greedily(workflow: Any) -> None:
    """Spare each job the start of a solver, which costs more than a short run.

    Snakemake has chosen its scheduler from `--scheduler` before a Snakefile could name another.
    """
    workflow.scheduler._job_selector = workflow.scheduler.job_selector_greedy
