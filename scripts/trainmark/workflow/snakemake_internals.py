"""All that we use of Snakemake beyond its public interface. Tests fail if an upgrade changes it."""

import contextlib
import logging
import signal
import threading
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import psutil

from trainmark.schema.files import REPORTS


def default_resources(workflow: Any) -> dict[str, Any]:
    """Those of the profile. Each has its `raw` value, and can `evaluate` itself."""
    return dict(workflow.resource_settings._parsed_default_resources)


def is_module(workflow: Any) -> bool:
    """While our Snakefile is being read, as are the next two."""
    return not workflow.modifier.is_main_snakefile()


def moves_paths(workflow: Any) -> bool:
    return bool(workflow.modifier.path_modifier.modify(str(REPORTS / "x")) != str(REPORTS / "x"))


def rule_name(workflow: Any, name: str) -> str:
    """After `use rule ... as`."""
    return str(workflow.modifier.modify_rulename(name))


def add_hooks(workflow: Any, start: Callable[[], None], finish: Callable[[bool], None]) -> None:
    """Around the handlers of the main Snakefile, since Snakemake ignores those of a module.

    `finish` is told whether a job has failed.
    """

    def in_turn(*handlers: Callable[[Any], object]) -> Callable[[Any], object]:
        return lambda log: [handler(log) for handler in handlers]

    workflow._onstart = in_turn(lambda _: start(), workflow._onstart)
    workflow._onsuccess = in_turn(workflow._onsuccess, lambda _: finish(False))
    workflow._onerror = in_turn(workflow._onerror, lambda _: finish(True))


def give_default_resource(workflow: Any, name: str, amount: int) -> None:
    """To every rule that does not ask for it itself, also those of a workflow that includes ours."""
    for rule in workflow.rules:
        if name not in list(rule.resources):
            rule.resources[name] = amount


def on_job_error(workflow: Any, handler: Callable[[Any, str, list[str]], None]) -> None:
    """The handler gets the submitted job, the executor's message, and the paths of the job's logs."""
    executor = workflow.scheduler._executor
    report = executor.report_job_error

    def handle_and_report(job_info: Any, msg: str | None = None, **more: Any) -> None:
        handler(job_info, msg or "", [*more.get("aux_logs", [])])
        report(job_info, msg, **more)

    executor.report_job_error = handle_and_report


def uses_slurm_plugin(workflow: Any) -> bool:
    return not workflow.dryrun and workflow.executor_plugin.name == "slurm"


def watch_active_jobs(workflow: Any, endings: Callable[[dict[str, list[Path]]], dict[str, str]]) -> None:
    """After each check by Slurm's plugin, `endings` may end more jobs: with a message, or an empty one."""
    executor, reported = workflow.scheduler._executor, set()
    check = executor.check_active_jobs

    def noting(report: Callable[..., None]) -> Callable[..., None]:
        def note_and_report(job_info: Any, *more: Any, **named: Any) -> None:
            reported.add(job_info.external_jobid)
            report(job_info, *more, **named)

        return note_and_report

    async def check_and_ask(jobs: list[Any]) -> AsyncIterator[Any]:
        async for _ in check(jobs):
            pass  # when its query fails, the plugin yields no job, and so would lose them all
        active = {each.external_jobid: each for each in jobs if each.external_jobid not in reported}
        # squeue knows the jobs of this cluster only.
        outputs = {
            number: [Path(name) for name in each.job.output]
            for number, each in active.items()
            if not any(map(each.job.resources.get, ("cluster", "clusters", "slurm_cluster")))
        }
        for number, message in (endings(outputs) if outputs else {}).items():
            job = active.pop(number)
            if message:
                executor.report_job_error(job, msg=message, aux_logs=[str(job.aux.get("slurm_logfile"))])
            else:
                executor.report_job_success(job)
        for job in active.values():
            yield job

    executor.report_job_error = noting(executor.report_job_error)
    executor.report_job_success = noting(executor.report_job_success)
    executor.check_active_jobs = check_and_ask


def go_on_after_failure(workflow: Any, applies_to: Callable[[Any], bool]) -> None:
    """Once such a job has used up its retries, the jobs that wait for it run as if it had succeeded."""
    scheduler = workflow.scheduler
    fail = scheduler.error_callback

    def fail_or_go_on(job: Any) -> None:
        is_final = applies_to(job) and job.attempt > job.restart_times
        (scheduler._proceed if is_final else fail)(job)

    scheduler.error_callback = fail_or_go_on


def wants_our_progress(workflow: Any) -> bool:
    """Under `--logger trainmark`, unless Snakemake's own text was asked for."""
    return any(
        type(handler).__module__ == "snakemake_logger_plugin_trainmark" and handler.writes_to_stream
        for handler in workflow.logger_manager.get_log_handlers()
    )


def hear_events(workflow: Any, handler: logging.Handler) -> None:
    """As they happen. A plugin hears them in a thread, when the next run is already being timed."""
    workflow.logger_manager.logger.addHandler(handler)


def prepare_scheduler(workflow: Any) -> None:
    scheduler = workflow.scheduler
    # One bad run must not hold up the others.
    scheduler.keepgoing = True
    # Snakemake's own handler takes a lock that the thread which it interrupts may hold.
    signal.signal(
        signal.SIGTERM, lambda *how: threading.Thread(target=scheduler.exit_gracefully, args=how).start()
    )
    if workflow.local_exec:
        # Otherwise Snakemake wakes every second and starts a solver, beside the run that is being timed.
        scheduler.job_rate_limiter = None
        scheduler._job_selector = scheduler.job_selector_greedy
        signal.signal(signal.SIGINT, _interrupt_jobs)


def _interrupt_jobs(_number: int, _frame: object) -> None:
    """A terminal sends Ctrl-C to the jobs as well, but `kill -INT` does not."""
    for job in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            job.send_signal(signal.SIGINT)
    raise KeyboardInterrupt
