"""`trainmark list`, and the stored plan of an earlier release."""

import json
from dataclasses import replace

from trainmark.cli.list import list_stored
from trainmark.plan.stored.plan_file import read_plan, write_plan
from trainmark.schema.files import STORED_PLAN, log_path, record_path
from trainmark.schema.run import Run, now
from trainmark.schema.status import Status
from trainmark.store import Store


def store_night(spec, night, **software):
    spec = replace(
        spec, cell=f"c{night}", software=software, settings=replace(spec.settings, tag=f"n{night}")
    )
    Store().write_spec(spec)
    for repeat in (1, 2):
        Store().write_run(spec.cell, repeat, Run(Status.OK, started=now(), log_bytes=7))
        log_path(spec.cell, repeat).write_text("rate 5\n")


def listed(capsys):
    list_stored()
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[2:-1]]


def test_cells_with_the_same_settings_are_told_apart_by_the_software_that_differs(plan, capsys):
    (planned,) = plan("benchmarks: [{name: b, command: x, device: cpu}]").cells
    for night, version in enumerate(["2.1", "2.1", "2.2"]):
        store_night(planned.spec, night, python="3.11", torch=version)
    assert [line.split(" 20")[0] for line in listed(capsys)] == [
        "c0 x, 1 CPU worker, torch 2.1 n0",
        "c1 x, 1 CPU worker, torch 2.1 n1",
        "c2 x, 1 CPU worker, torch 2.2 n2",
    ]


def test_the_next_listing_sees_a_cut_log_and_a_damaged_record(plan, capsys):
    store_night(plan("benchmarks: [{name: b, command: x, device: cpu}]").cells[0].spec, 0)
    assert "2 ok" in listed(capsys)[0]
    log_path("c0", 2).write_text("rate")
    assert "1 ok, 1 interrupted" in listed(capsys)[0]
    record_path("c0", 1).write_text("{")
    assert "2 interrupted" in listed(capsys)[0]


def test_a_plan_whose_reasons_are_sentences_opens_with_todays_columns(plan):
    made = plan("benchmarks: [{name: b, command: 'x {reduce}', params: {reduce: ring}, device: cpu}]")
    write_plan(Store(), made)
    stored = json.loads(STORED_PLAN.read_text().replace("param_reduce", "reduce"))
    stored["entries"][0] |= {"skip_reason": "needs 1 GPU. Get one", "changes": ["x.py was edited"]}
    STORED_PLAN.write_text(json.dumps(stored | {"notices": [{"benchmark": "b", "text": "Take care."}]}))
    opened = read_plan(Store())
    (planned,) = opened.cells
    assert planned.columns == made.cells[0].columns
    said = [planned.skip_reason, *planned.changes, opened.notices[0].diagnostic]
    assert list(map(str, said)) == ["needs 1 GPU. Get one", "x.py was edited", "Take care."]
