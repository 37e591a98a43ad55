"""Submits the due runs of a config as one job."""

import json
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trainmark import horovod
from trainmark.extract.redaction import Redactor
from trainmark.launch.machine_lock import file_lock
from trainmark.messages.errors import UserError, counted
from trainmark.plan.schedule.jobs import Job
from trainmark.plan.target import SUBMITTED_DEFAULTS
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.reports import check_room_for_report
from trainmark.system.file_contents import write_atomically
from trainmark.workflow import cluster, direct, owner
from trainmark.workflow.command_line import TYPED_COMMAND, program
from trainmark.workflow.rounds import Rounds
from trainmark.workflow.slurm import submissions
from trainmark.workflow.slurm.commands import SlurmError
from trainmark.workflow.slurm.fit import Fit, Wishes, describe, fit
from trainmark.workflow.slurm.nodes import Node, cluster_nodes
from trainmark.workflow.slurm.planning import plan_for_allocation
from trainmark.workflow.slurm.request import Request
from trainmark.workflow.slurm.submissions import FOLDER, TRAINMARK, Submission
from trainmark.workflow.slurm.time_limit import GUESSED_MINUTES, estimate
from trainmark.workflow.squeue import SlurmJob, own_jobs

# The copy is run only after an edit, so that otherwise a message names the user's own file.
_COMMANDS = """\
trap "rm -f {copy}" EXIT
export {variables}
config={file}
if ! cmp -s "$config" {copy}; then
    config={copy}
    printf '%s has changed since it was submitted. This job runs it as it was: %s\\n' {file} {copy}
fi
{trainmark} run "$config" {options}"""


def submit_config(file: Path, overrides: Mapping[str, str], wishes: Wishes, again: str) -> str:
    """Submit what is due, unless a job has it already, and return what to tell the user."""
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Without the lock, two calls at once would both find no job.
    with file_lock(FOLDER / ".lock"), _copy_of(file) as copy:
        nodes, queue = cluster_nodes(), _queue()
        rest = {key: value for key, value in overrides.items() if key != "rerun"}
        plan, store, partition, defaults = plan_for_allocation(file, rest, wishes, nodes)
        name = submissions.job_name(file.stem)
        new = Submission(name, again, partition, defaults, str(file), str(copy), dict(overrides))
        active = [each for each in submissions.submissions() if each.is_active_in(queue)]
        _remove_copies_of_ended_jobs(active)
        if same := next((each for each in active if each.has_the_work_of(new)), None):
            return _already_there(same, new, queue[same.job])
        if not (jobs := Rounds(plan, store, overrides.get("rerun", "")).next_round(at_once=True)):
            return "\n".join(["Nothing is due, so nothing was submitted.", *_skipped(plan)])
        if not active:
            _refuse_other_workflow(queue)
        check_room_for_report(store, plan)
        fitted = fit(jobs, wishes, partition, nodes)
        request, notes = _with_time_limit(fitted, plan, store, wishes, nodes)
        _provide_for(fitted.jobs, store)
        if new.config_has_changed:
            raise UserError(f"{file} has changed in the meantime, so nothing was submitted. Submit it again.")
        # Only one workflow at a time can work in a folder.
        after = [f"--dependency=afterany:{':'.join(each.job for each in active)}"] if active else []
        new = submissions.submit(new, request, _commands(new), after)
    lines = [
        f"Submitted job {new.job} for {counted(sum(map(len, fitted.jobs)), 'run')}: {request}.",
        *notes,
        *(f"It starts after job {each.job}, which works in this folder too." for each in active[-1:]),
        *(f"Left out: {line}" for line in describe(fitted.left_out)),
        *_how_to_follow(new),
    ]
    return Redactor(plan).text("\n".join(lines))


@contextmanager
def _copy_of(file: Path) -> Iterator[Path]:
    """Copy the config, and keep the copy only if a job gets it, since it may hold secrets."""
    write_atomically(copy := FOLDER / f"{secrets.token_hex(6)}.yaml", file.read_bytes(), private=True)
    try:
        yield copy
    finally:
        if all(each.copy != str(copy) for each in submissions.submissions()):
            copy.unlink()


def _remove_copies_of_ended_jobs(active: list[Submission]) -> None:
    """A job removes its own copy, unless it was killed or never started."""
    for each in submissions.submissions():
        if each.copy and each not in active:
            Path(each.copy).unlink(missing_ok=True)


def _queue() -> dict[str, SlurmJob]:
    try:
        return own_jobs()
    except SlurmError as error:
        raise UserError(
            f"squeue fails ({error}), so the job could be submitted twice. Run again when Slurm answers."
        ) from None


def _already_there(old: Submission, new: Submission, job: SlurmJob) -> str:
    state = f"{old.job} already {'waits' if job.waits else 'runs'}"
    if old.config_has_changed:
        raise UserError(
            f"job {state} for {new.config} as it was before your edit, so nothing was submitted. "
            f"Submit again when it has ended, or after: scancel {old.job}"
        )
    return "\n".join([f"Job {state} for {new.config}, so nothing was submitted.", *_how_to_follow(old)])


def _refuse_other_workflow(queue: dict[str, SlurmJob]) -> None:
    """Refuse now what the job would find only after its wait."""
    if jobs := sorted(set(cluster.runs_of_jobs(queue).values()), key=int):
        raise UserError(
            f"{counted(len(jobs), 'job')} for single runs of this folder are still in the queue. "
            f"Wait for them, or run: scancel {' '.join(jobs)}"
        )
    owner.clear_dead_lock()


def _skipped(plan: Plan) -> list[str]:
    reasons = dict.fromkeys(str(planned.skip_reason) for planned in plan.cells if planned.skip_reason)
    return [Redactor(plan).text(f"Skipped: {reason}") for reason in reasons]


def _with_time_limit(
    fitted: Fit, plan: Plan, store: Store, wishes: Wishes, nodes: list[Node]
) -> tuple[Request, list[str]]:
    request = fitted.request
    most = next(node.most_minutes for node in nodes if node.partition == request.partition)
    # A QOS may lift the partition's limit.
    if most and wishes.minutes > most and not any(word.startswith("--qos") for word in request.extra):
        raise UserError(
            f"the partition {request.partition} allows {most} minutes. Give --time {most} or less."
        )
    if wishes.minutes:
        return replace(request, minutes=wishes.minutes), []
    minutes, guessed = estimate(plan, store, fitted.jobs, request.nodes, wishes.defaults)
    notes = []
    if guessed:
        notes.append(
            f"Nothing tells how long {counted(guessed, 'run')} will take, "
            f"so each got {GUESSED_MINUTES} minutes. --time sets the limit."
        )
    if most and minutes > most:
        notes.append("The partition allows no more time. If runs are left at the end, submit again.")
    return replace(request, minutes=min(minutes, most or minutes)), notes


def _provide_for(jobs: list[Job], store: Store) -> None:
    """Build and download here, since nodes often have no internet, and would be paid for while they wait."""
    for spec in {run.spec.cell: run.spec for job in jobs for run in job}.values():
        if spec.uses_horovod and horovod.for_run(spec).needs_build:
            store.write_spec(spec)
        direct.provide_for(spec, ".")


def _commands(submission: Submission) -> str:
    settings = [f"{key}={value}" for key, value in submission.overrides.items()]
    # The report's advice is read on the login node, where `trainmark run` would measure the wrong machine.
    variables = {SUBMITTED_DEFAULTS: json.dumps(submission.defaults), TYPED_COMMAND: submission.again}
    return _COMMANDS.format(
        file=shlex.quote(submission.config if submission.config[0] != "-" else f"./{submission.config}"),
        copy=shlex.quote(submission.copy),
        variables=" ".join(f"{name}={shlex.quote(text)}" for name, text in variables.items()),
        trainmark=TRAINMARK,
        options=shlex.join(["--config", *settings] if settings else []),
    )


def _how_to_follow(submission: Submission) -> list[str]:
    return [
        f"  Follow it:  {shlex.join([*program(), 'status', submission.config])}",
        f"  Its log:    {submission.log}",
        f"  Cancel it:  scancel {submission.job}",
    ]
