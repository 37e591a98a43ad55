"""Finds out what waits, runs and is done in this folder. It changes nothing."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from trainmark.extract.runs.run import extract_run
from trainmark.messages.slurm import plain_ending
from trainmark.plan.schedule.due import DueRun, RunKey
from trainmark.plan.target import Allocation, from_profile
from trainmark.report.terminal.status_listing import JobState, Progress, RunState, Stage
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import is_settled
from trainmark.schema.status import FAILURES
from trainmark.store import Store
from trainmark.store.inventory import running_repeats
from trainmark.workflow import cluster, owner
from trainmark.workflow.latest_start import due_in, last_start, latest_plan, replan, tag_of
from trainmark.workflow.slurm import commands
from trainmark.workflow.slurm.ending import final_state, last_error
from trainmark.workflow.slurm.submissions import Submission, submissions
from trainmark.workflow.slurm.waiting import blocked_jobs, why_it_waits
from trainmark.workflow.squeue import SlurmJob, own_jobs
from trainmark.workloads import workload_of


def find_progress(file: Path | None, overrides: Mapping[str, str], profile: Path | None) -> Progress:
    """What the arguments leave open is taken from the latest start in this folder."""
    queue, problem = _ask_slurm()
    own = [each for each in submissions() if file is None or each.is_of(file)]
    active = [each for each in own if each.is_active_in(queue)]
    latest, store = latest_plan(), Store()
    last = next(iter(active or own[-1:]), None)
    if last and not active and not problem and last_start() > last.last_sign_of_life:
        last = None
    blocked = blocked_jobs(queue)
    jobs = [_job_state(each, queue, blocked, problem) for each in active or filter(None, [last])]
    plan, due = latest, None
    if last and last.config and not profile and (active or Path(last.config).exists()):
        waits = bool(active) and queue[last.job].waits
        asked = overrides or {key: text for key, text in last.overrides.items() if key != "rerun" or waits}
        config = Path(last.copy if active and Path(last.copy).exists() else last.config)
        plan, due, store = replan(config, asked, [Allocation(last.defaults)], None)
    elif file or profile or (latest is None and not jobs and Path("config.yaml").exists()):
        targets = [from_profile(profile)] if profile else None
        plan, due, store = replan(file or Path("config.yaml"), overrides or tag_of(latest), targets, latest)
    runs = []
    if plan:
        queued = {
            key: (number, why_it_waits(queue[number], blocked.get(number)) if queue[number].waits else "")
            for key, number in cluster.runs_of_jobs(queue).items()
        }
        runs = list(_run_states(plan, store, due_in(plan, store) if due is None else due, queued, queue))
    return Progress(plan, jobs, runs, problem, is_under_way=bool(active or owner.cells_in_use()))


def _ask_slurm() -> tuple[dict[str, SlurmJob], str]:
    """Return the jobs of this folder, and why they are not known, if that is so."""
    if not (submissions() or cluster.may_have_jobs(Store().specs())):
        return {}, ""
    if not commands.is_installed():
        return {}, "there is no Slurm on this machine" if submissions() else ""
    try:
        return {number: job for number, job in own_jobs().items() if job.is_of_this_folder}, ""
    except commands.SlurmError as error:
        return {}, f"squeue fails ({error})"


def _job_state(
    submission: Submission, queue: dict[str, SlurmJob], blocked: dict[str, dict[str, str]], problem: str
) -> JobState:
    job, is_active = submission.job_in(queue), submission.is_active_in(queue)
    has_ended = not is_active
    if job and job.waits:
        words = f"waits: {why_it_waits(job, blocked.get(submission.job))}"
    elif job and is_active:
        verb = "runs" if job.state == "RUNNING" else f"is {job.state.lower()}"
        words = f"{verb} on {job.nodes}, since {job.start}, with {job.time_left} of its time left"
    elif (state := final_state(submission, job if job and job.has_ended else None)) or not problem:
        words = plain_ending(state, submission.exit_status)
    else:
        words, has_ended = "has not ended, as far as its files tell", False
    return JobState(
        submission.job,
        submission.config or submission.name,
        words,
        submission.log,
        again=submission.again if has_ended else "",
        error=last_error(submission) if has_ended else "",
        copy=submission.copy if is_active and submission.config_has_changed else "",
    )


def _judged(planned: PlannedCell, repeat: int, store: Store) -> tuple[Stage, str]:
    """A run may have ended well, and still have no number in its log."""
    found = extract_run(planned, repeat, store).detail
    if found.status in FAILURES and found.status not in planned.spec.expect:
        return Stage.INVALID, found.reason
    return Stage.DONE, ""


def _run_states(
    plan: Plan,
    store: Store,
    due: list[DueRun],
    queued: dict[RunKey, tuple[str, str]],
    queue: dict[str, SlurmJob],
) -> Iterator[RunState]:
    """`queued` has the job of a run, and why that waits."""
    cells = {planned.id: planned for planned in plan.cells if workload_of(planned).starts_runs}
    benchmarks = {cell: planned.benchmark for cell, planned in cells.items()}
    benchmarks |= {each.fastest.trial_cell: each.benchmark for each in plan.cells if each.fastest}
    open_runs = {run.key: run for run in due}
    running = {(cell, repeat) for cell in benchmarks for repeat in running_repeats(Store(), cell)}
    stored = {
        (cell, n) for cell, each in cells.items() for n in each.repeat_numbers if not each.is_only_tried
    }
    for cell, repeat in sorted(
        {*stored, *open_runs, *running, *(key for key in queued if key[0] in benchmarks)}
    ):
        key, run = (cell, repeat), store.read_run(cell, repeat)
        job, why = queued.get(key, ("", ""))
        if key in running or (job and not why):
            own = Store().read_run(cell, repeat) if key in running else None
            hosts = queue[job].nodes if job else " ".join(own.hosts) if own else ""
            stage, detail = Stage.RUNNING, f"on {hosts}" if hosts else "is starting"
        elif job:
            stage, detail = Stage.QUEUED, why
        elif key in open_runs and run and run.status in FAILURES:
            stage, detail = Stage.FAILED, f"{run.status}: {run.reason}"
        elif key in open_runs:
            stage, detail = Stage.DUE, run.reason if run and not is_settled(run, open_runs[key].spec) else ""
        elif cell in cells and is_settled(run, cells[cell].spec):
            stage, detail = _judged(cells[cell], repeat, store)
        else:
            stage, detail = Stage.SKIPPED, str(cells[cell].skip_reason or "")
        yield RunState(benchmarks.get(cell, ""), cell, repeat, stage, detail, job)
