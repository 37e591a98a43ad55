"""Submits a trainmark command as a batch job, and keeps what `trainmark status` needs to know of it."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.schema.files import SCRATCH
from trainmark.schema.pool import CellDefaults
from trainmark.schema.run import now
from trainmark.system.file_contents import write_atomically
from trainmark.workflow.slurm.commands import SlurmError, ask
from trainmark.workflow.slurm.request import Request
from trainmark.workflow.squeue import SlurmJob

FOLDER = SCRATCH / "submitted"
TRAINMARK = shlex.join([sys.executable, "-P", "-m", "trainmark"])
# The shell outlives Slurm's SIGTERM, so that the command can store what it has. Slurm soon forgets a job's
# exit status, so a file keeps it.
_SCRIPT = """\
#!/bin/sh
trap : TERM
{commands}
status=$?
echo $status > {folder}/$SLURM_JOB_ID.exit
exit $status
"""
_REMEDIES = {
    "account": "Give --account with one of yours; `sacctmgr show associations user=$USER` lists them.",
    "time limit": "Give a shorter --time.",
    "unable to contact": "Run again when Slurm answers.",
}
_GENERAL_REMEDY = "Compare the request with `sinfo --Node --long`, and change the options or the resources."


@dataclass(frozen=True)
class Submission:
    name: str
    # The command that submits what is left of the same work.
    again: str
    partition: str
    defaults: CellDefaults = field(default_factory=CellDefaults)
    # For `trainmark submit`: the config, the copy that was made of it, and the values of --config.
    config: str = ""
    copy: str = ""
    overrides: dict[str, str] = field(default_factory=dict)
    job: str = ""
    submitted: str = ""

    @property
    def log(self) -> Path:
        return FOLDER / f"{self.job}.log"

    @property
    def exit_status(self) -> int | None:
        """This is None until the command has ended, and if it was killed."""
        with suppress(FileNotFoundError, ValueError):
            return int(self.log.with_suffix(".exit").read_text())
        return None

    @property
    def last_sign_of_life(self) -> float:
        """When one of its files was last written."""
        return max(path.stat().st_mtime for path in FOLDER.glob(f"{self.job}.*"))

    def job_in(self, queue: dict[str, SlurmJob]) -> SlurmJob | None:
        """Another cluster that shares this folder may have a job of the same number."""
        job = queue.get(self.job)
        return job if job and job.is_of_this_folder else None

    def is_active_in(self, queue: dict[str, SlurmJob]) -> bool:
        return bool((job := self.job_in(queue)) and not job.has_ended and job.state != "COMPLETING")

    def has_the_work_of(self, other: "Submission") -> bool:
        is_there = self.partition == other.partition and self.defaults == other.defaults
        return is_there and self.overrides == other.overrides and self.is_of(Path(other.config))

    def is_of(self, config: Path) -> bool:
        return bool(self.config) and Path(self.config).resolve() == config.resolve()

    @property
    def config_has_changed(self) -> bool:
        try:
            return bool(self.config) and Path(self.config).read_bytes() != Path(self.copy).read_bytes()
        except OSError:
            return True


def job_name(*words: str) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(["trainmark", *words]), flags=re.ASCII)[:100]


def submit(
    submission: Submission, request: Request, commands: str, options: Sequence[str] = ()
) -> Submission:
    """Submit the shell commands, and return the submission with its job's number."""
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A requeued job would measure again what `rerun` names, and one node's failure must not end the job.
    # The variables, which may hold secrets, reach the job beside its script.
    fixed = [
        "--parsable",
        "--no-requeue",
        "--no-kill",
        "--export=ALL",
        f"--chdir={Path.cwd()}",
        f"--output={FOLDER}/%j.log",
    ]
    script = _SCRIPT.format(commands=commands, folder=FOLDER)
    try:
        answer = ask(
            "sbatch", f"--job-name={submission.name}", *request.options, *options, *fixed, script=script
        )
    except SlurmError as error:
        said = str(error).replace("sbatch: error: ", "").rstrip(".")
        remedy = next((text for word, text in _REMEDIES.items() if word in said.lower()), _GENERAL_REMEDY)
        raise UserError(
            f"sbatch refused the job: {said}. {remedy}\nThe request was: sbatch {shlex.join(request.options)}"
        ) from None
    if not (number := re.search(r"^(\d+)(;\S+)?$", answer, re.MULTILINE)):
        raise UserError(f"sbatch named no job ({answer.strip()}). Look for it in `squeue --me`.")
    submission = replace(submission, job=number[1], submitted=now())
    write_atomically(FOLDER / f"{submission.job}.json", json.dumps(asdict(submission), indent=2))
    return submission


def submissions() -> list[Submission]:
    """Return those of this folder, oldest first."""
    found = []
    for path in FOLDER.glob("*.json"):
        with suppress(OSError, ValueError, TypeError, KeyError):
            fields = json.loads(path.read_bytes())
            found.append(Submission(**fields | {"defaults": CellDefaults(*fields["defaults"])}))
    return sorted(found, key=lambda each: each.submitted)
