"""Adjusts Snakemake's scheduler. A Snakefile has no public way to do so; tests pin these private names."""

import contextlib
import signal
import threading
from typing import Any

import psutil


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
