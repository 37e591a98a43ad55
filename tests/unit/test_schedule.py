import json

import pytest

from trainmark.messages.errors import UserError
from trainmark.plan.schedule.due import cells_to_rerun, due_runs
from trainmark.schema.files import log_path, record_path
from trainmark.schema.run import Run
from trainmark.store import Store
from trainmark.workflow.rounds import Rounds

ONE = "repeats: 1\nbenchmarks: [{name: b, command: x, expect: [oom]}]"


def stored(cell, status):
    Store().write_run(cell, 1, Run(status))
    log_path(cell, 1).touch()


def test_repeats_are_interleaved_in_a_seeded_order_that_differs_per_round(plan):
    planned = plan("repeats: 4\nbenchmarks: [{name: b, command: 'x {a}', params: {a: [1, 2, 3]}}]")
    due = due_runs(planned, Store(), set())
    assert [run.repeat for run in due] == [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4]
    rounds = [[run.spec.cell for run in due if run.repeat == repeat] for repeat in (1, 2, 3, 4)]
    assert all(rounds[i] != rounds[i + 1] for i in range(3))
    planned.cells.reverse()
    assert due_runs(planned, Store(), set()) == due


@pytest.mark.parametrize(
    ("status", "again"),
    [("ok", False), ("oom", False), ("failed", True), ("timeout", True), ("interrupted", True)],
)
def test_only_unexpected_bad_endings_are_tried_again(plan, status, again):
    planned = plan(ONE)
    stored(planned.cells[0].id, status)
    assert bool(due_runs(planned, Store(), set())) == again


@pytest.mark.parametrize(
    "text", ["", '{"format_version": 1, "sta', "[]", '{"format_version": 1, "status": "x"}']
)
def test_a_damaged_record_is_measured_again(plan, text):
    planned = plan(ONE)
    stored(planned.cells[0].id, "ok")
    record_path(planned.cells[0].id, 1).write_text(text)
    assert len(due_runs(planned, Store(), set())) == 1


def test_a_newer_format_is_refused(plan):
    planned = plan(ONE)
    stored(planned.cells[0].id, "ok")
    record_path(planned.cells[0].id, 1).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="Upgrade trainmark"):
        due_runs(planned, Store(), set())


def test_a_cell_in_two_benchmarks_runs_once_under_the_longer_limit(plan):
    planned = plan(
        "benchmarks: [{name: a, command: x, repeats: 1, timeout: 1m, expect: [oom]},"
        " {name: b, command: x, repeats: 2, timeout: 5}]"
    )
    due = due_runs(planned, Store(), set())
    assert [(run.repeat, run.spec.timeout, run.spec.expect) for run in due] == [(1, 60, []), (2, 60, [])]


def test_rerun_takes_names_and_ids_and_spares_what_cannot_run_here(plan):
    planned = plan("benchmarks: [{name: alpha, command: x, gpus: [0, 1]}, {name: beta, command: y}]")
    on_cpu, _, other = (entry.id for entry in planned.cells)
    assert cells_to_rerun(planned, "al*") == {on_cpu}
    assert cells_to_rerun(planned, "y-*") == {other}
    with pytest.raises(UserError, match="Did you mean 'alpha'"):
        cells_to_rerun(planned, "alpah")


@pytest.mark.parametrize(
    ("run", "keys", "again"),
    [
        (Run("timeout", "still running after 90 s. Raise timeout if"), "timeout: 90", False),
        (Run("timeout", "still running after 90 s. Raise timeout if"), "timeout: 30", False),
        (Run("timeout", "still running after 90 s. Raise timeout if"), "timeout: 2m", True),
        (Run("timeout", "still running after 90 s. Raise timeout if"), "timeout: none", True),
        (Run("timeout", "no output for 1800 s. Raise stall_timeout if"), "timeout: 9h", False),
        (Run("timeout", "no output for 1800 s. Raise stall_timeout if"), "stall_timeout: 1h", True),
        (Run("timeout", "Raise runtime, in", limits={"runtime": 5}), "resources: {time: 5m}", False),
        (Run("timeout", "Raise runtime, in", limits={"runtime": 5}), "resources: {time: 1h}", True),
        (Run("oom", limits={"mem_mb": 1024}), "resources: {memory: 2G}", True),
        (Run("oom"), "timeout: 9h", False),
    ],
)
def test_an_expected_ending_is_due_again_once_its_limit_is_raised(plan, run, keys, again):
    planned = plan(f"repeats: 1\nbenchmarks: [{{name: b, command: x, expect: [oom, timeout], {keys}}}]")
    Store().write_run(planned.cells[0].id, 1, run)
    assert bool(due_runs(planned, Store(), set())) == again


def test_the_next_round_has_only_what_has_become_due(plan):
    rounds = Rounds(planned := plan(ONE), Store())
    ((first,),) = rounds.next_round()
    stored(first.spec.cell, "failed")
    assert rounds.next_round() == []
    planned.cells[0].repeats = 3
    assert [run.repeat for (run,) in rounds.next_round()] == [2, 3]
