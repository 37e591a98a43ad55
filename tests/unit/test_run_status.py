"""How a run ended is data, and its sentence follows from that."""

from pathlib import Path

import pytest

from trainmark.launch.exit_status import classify
from trainmark.launch.supervisor import RunOutcome
from trainmark.messages.launch import RunMessage
from trainmark.schema.run import Run, raised_limit
from trainmark.schema.status import Status
from trainmark.store import Store

TIMEOUT = RunMessage.TIMEOUT(seconds=90, limit="timeout")
FLOOD = RunMessage.LOG_TOO_LARGE(mebibytes=2048, limit="log_limit")


def stored_run(outcome, printed="", **fields):
    (log := Path("train.log")).write_text(printed)
    status, diagnostic = classify(outcome, log, kernel_killed_for_memory=False)
    Store().write_run("cell", 1, Run(status, diagnostic=diagnostic, **fields))
    return Store().read_run("cell", 1)


@pytest.mark.parametrize(
    ("outcome", "printed", "status", "reason"),
    [
        (RunOutcome(0, signal_name="SIGINT"), "", Status.INTERRUPTED, "stopped by SIGINT. Run again"),
        (RunOutcome(-15), "", Status.INTERRUPTED, "the command was killed by SIGTERM. Run again"),
        (RunOutcome(143), "", Status.INTERRUPTED, "the command exited with status 143, as after SIGTERM."),
        (
            RunOutcome(143),
            "srun: error: n1: task 0: Killed\n",
            Status.FAILED,
            "the command exited with status",
        ),
        (RunOutcome(3, "rank1"), "", Status.FAILED, "rank 1 exited with status 3. See the end of its log"),
        (RunOutcome(1), "KeyError: 7\n", Status.FAILED, "the command exited with status 1: KeyError: 7"),
        (RunOutcome(1), "MemoryError\n", Status.OOM, "out of memory: the command exited with status 1"),
        (RunOutcome(problem=TIMEOUT), "", Status.TIMEOUT, "still running after 90 s. Raise timeout if"),
        (RunOutcome(problem=FLOOD), "", Status.FAILED, "it printed over 2,048 MiB. Make it print less"),
    ],
)
def test_an_outcome_gives_a_status_and_a_reason(outcome, printed, status, reason):
    run = stored_run(outcome, printed)
    assert run.status is status
    assert run.reason.startswith(reason)
    assert run.reason == str(run.diagnostic)


def test_the_exit_status_is_stored_as_a_number():
    assert stored_run(RunOutcome(-11, "rank0")).diagnostic.fields == {"process": "rank 0", "exit_status": -11}


def test_only_the_limit_that_ended_a_run_makes_it_due_again(entries):
    spec, limits = entries("command: train, timeout: 2m")[0].spec, {"timeout": 90}
    assert raised_limit(stored_run(RunOutcome(problem=TIMEOUT), limits=limits), spec) == "timeout"
    assert not raised_limit(stored_run(RunOutcome(1), "OSError: slow. Raise timeout\n", limits=limits), spec)
