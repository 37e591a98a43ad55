"""What the submit host records when Snakemake reports that a cluster's job has failed."""

import logging

import pytest
from snakemake_interface_logger_plugins.common import LogEvent

from trainmark.messages.workflow import ClusterMessage
from trainmark.schema.files import log_path
from trainmark.schema.job import Member
from trainmark.schema.run import Run, now
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.jobs import write_members
from trainmark.workflow.cluster import JobErrors

OURS = "0123abcd"
REJECTED = "SLURM sbatch failed. The error message was 'invalid\n partition'.\n"


def state(name):
    return f"SLURM-job '7' failed, SLURM status is: '{name}'. "


@pytest.fixture
def cells(entries):
    specs = [planned.spec for planned in entries("command: [x, y]")]
    for spec in specs:
        Store().write_spec(spec)
    return [spec.cell for spec in specs]


def fail(cell, message, invocation=OURS):
    """Send the two events of a job that fails, and return its run's record."""
    handler = JobErrors(Store(), OURS)
    for facts in (
        {"event": LogEvent.JOB_INFO, "wildcards": {"invocation": invocation, "cell": cell, "repeat": "1"}},
        {"event": LogEvent.JOB_ERROR, "rule_msg": message, "aux": {"external_jobid": "7"}},
    ):
        handler.handle(logging.makeLogRecord(facts | {"jobid": 3, "log": ["rule.log", "slurm.log"]}))
    return Store().read_run(cell, 1)


def store_run(cell, status, invocation=OURS):
    Store().write_run(cell, 1, Run(status, "its own words", ended=now(), invocation=invocation))
    log_path(cell, 1).touch()


@pytest.mark.parametrize(
    ("message", "status", "reason"),
    [
        (state("TIMEOUT"), Status.TIMEOUT, "Slurm's time limit ended job 7. Raise runtime, in resources"),
        (state("OUT_OF_MEMORY"), Status.OOM, "Slurm ended job 7 for lack of memory. Raise mem_mb"),
        (state("CANCELLED"), Status.INTERRUPTED, "Slurm job 7 was cancelled. Run again to resume"),
        (state("FAILED"), Status.FAILED, "job 7 ended before the run began. See slurm.log"),
        (REJECTED, Status.FAILED, "the scheduler rejected the job: invalid partition. Check partition"),
    ],
)
def test_a_job_without_a_record_gets_one(cells, message, status, reason):
    run = fail(cells[0], message)
    assert (run.status, run.reason[: len(reason)], run.job_id) == (status, reason, "7")


@pytest.mark.parametrize(
    ("stored", "invocation", "slurm_says", "status"),
    [
        (Status.OK, OURS, "TIMEOUT", Status.TIMEOUT),
        (Status.OK, "earlier", "TIMEOUT", Status.OK),
        (Status.OK, OURS, "GONE", Status.OK),
        (Status.OOM, OURS, "FAILED", Status.OOM),
        (Status.OOM, "earlier", "FAILED", Status.FAILED),
    ],
)
def test_slurm_overrules_a_record_only_where_it_knows_more(cells, stored, invocation, slurm_says, status):
    store_run(cells[0], stored, invocation)
    assert fail(cells[0], state(slurm_says)).status is status


def test_the_limit_of_a_paired_job_interrupts_only_its_unfinished_runs(cells):
    write_members(Store(), OURS, [Member(cell, 1) for cell in cells])
    store_run(cells[0], Status.OK)
    assert fail(cells[0], state("TIMEOUT")).status is Status.OK
    partner = Store().read_run(cells[1], 1)
    assert partner.status is Status.INTERRUPTED
    assert ClusterMessage.JOB_TIME_LIMIT.matches(partner.diagnostic)


def test_the_jobs_of_an_including_workflow_are_left_alone(cells):
    assert fail(cells[0], state("TIMEOUT"), invocation="theirs") is None
