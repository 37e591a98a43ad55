"""Words what `trainmark status` has found."""

from collections import Counter, defaultdict
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from trainmark.extract.redaction import Redactor
from trainmark.messages.errors import counted
from trainmark.report.terminal.table import table_text
from trainmark.schema.files import INDEX_HTML, log_path
from trainmark.schema.plan import Plan

_MOST_LINES = 20
_MOST_JOBS = 5


class Stage(StrEnum):
    DONE = "done"
    RUNNING = "running"
    QUEUED = "queued"
    FAILED = "failed"
    # It has ended and is not tried again, but gives no number.
    INVALID = "invalid"
    DUE = "due"
    SKIPPED = "skipped"


class RunState(NamedTuple):
    benchmark: str
    cell: str
    repeat: int
    stage: Stage
    # Where it runs, or why it waits, has failed, is due again or is skipped.
    detail: str = ""
    # Slurm's number, if it has a job of its own.
    job: str = ""


class JobState(NamedTuple):
    """An allocation that was submitted."""

    number: str
    name: str
    # The rest of a sentence that begins with the job.
    words: str
    log: Path
    # Once it has ended, the command that goes on.
    again: str = ""
    error: str = ""
    # What it runs in the place of a config that has been edited.
    copy: str = ""


class Progress(NamedTuple):
    plan: Plan | None
    jobs: list[JobState]
    runs: list[RunState]
    # Why Slurm could not be asked.
    problem: str
    is_under_way: bool


def list_progress(progress: Progress) -> str:
    plan, jobs, runs = progress.plan, progress.jobs, progress.runs
    is_open = not plan or any(run.stage in (Stage.DUE, Stage.FAILED) for run in runs)
    parts = [
        [f"The queue is not known, since {progress.problem}."] if progress.problem else [],
        *(_job_lines(job, is_open) for job in jobs),
        *(_details(stage, [run for run in runs if run.stage is stage]) for stage in Stage),
        _totals(runs) if runs else [],
        _closing_lines(progress),
    ]
    text = "\n\n".join("\n".join(part) for part in parts if part)
    return Redactor(plan).text(text) if plan else text


def _job_lines(job: JobState, is_open: bool) -> list[str]:
    lines = [f"Job {job.number} ({job.name}) {job.words}."]
    if job.copy:
        lines.append(
            f"  {job.name} has changed since it was submitted. The job runs it as it was: {job.copy}"
        )
    lines += [f"  It said: {job.error}"] if job.error else []
    lines += [f"  Log: {job.log}"] if job.log.exists() else []
    return lines + ([f"  To go on, run: {job.again}"] if job.again and is_open else [])


def _details(stage: Stage, runs: list[RunState]) -> list[str]:
    """Return a line for each run that runs, and else for each reason."""
    alike = defaultdict(list)
    for run in runs:
        if run.detail:
            alike[run if stage is Stage.RUNNING else run.detail].append(run)
    lines = [f"  {_line(same)}" for same in alike.values()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"  and {len(lines) - _MOST_LINES} more"]
    return [f"{stage.capitalize()}{' again' * (stage is Stage.DUE)}:", *lines] if lines else []


def _line(runs: list[RunState]) -> str:
    first, jobs = runs[0], sorted({run.job for run in runs} - {""}, key=int)
    name = f"{first.cell} r{first.repeat}" + f" and {len(runs) - 1} more" * (len(runs) > 1)
    if jobs:
        more = ", ..." * (len(jobs) > _MOST_JOBS)
        name += f" (job{'s' * (len(jobs) > 1)} {', '.join(jobs[:_MOST_JOBS])}{more})"
    log = log_path(first.cell, first.repeat)
    where = f" (log: {log})" if first.stage is Stage.FAILED and log.exists() else ""
    return f"{name}{'' if first.stage is Stage.RUNNING else ':'} {first.detail}{where}"


def _totals(runs: list[RunState]) -> list[str]:
    counts, totals = Counter((run.benchmark, run.stage) for run in runs), Counter(run.stage for run in runs)
    stages = [stage for stage in Stage if totals[stage] or stage is Stage.DONE]
    names = dict.fromkeys(run.benchmark for run in runs)
    rows = [[name, *(str(counts[name, stage]) for stage in stages)] for name in names]
    table = [table_text(rows, ["benchmark", *stages], left_columns=1), ""] if len(rows) > 1 else []
    return [*table, f"{counted(len(runs), 'run')}: {', '.join(f'{totals[each]} {each}' for each in stages)}."]


def _closing_lines(progress: Progress) -> list[str]:
    if not (progress.plan or progress.jobs):
        return ["Nothing has been submitted or measured in this folder. To see what is due, name a config."]
    is_busy = progress.is_under_way or any(
        run.stage in (Stage.RUNNING, Stage.QUEUED) for run in progress.runs
    )
    if is_busy:
        return ["The report is written when the work has ended."]
    lines = [] if progress.problem else ["No work is under way."]
    return lines + ([f"Report: {INDEX_HTML.absolute()}"] if INDEX_HTML.exists() else [])
