"""Results that release 0eb72c8 stored are found under their configs, and never stand for another cell.

test_migrations.json has each spec.json that this release wrote for `STORED`, and a part of its run.json.
"""

import json
from pathlib import Path

import pytest

from trainmark.schema.files import record_path, spec_path
from trainmark.schema.run import Run, raised_limit
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.migrations import comparable_form, stored_form
from trainmark.store.records import read_json, run_from
from trainmark.system.file_contents import write_atomically

CELLS = json.loads(Path(__file__).with_suffix(".json").read_text())
DEFAULTS = "defaults: {device: cpu, seconds: 1, warmup: 2}"
TORCH = "model: mnist_mlp, framework: torch, strategy: single, steps: 3"
FOUR = "onednn: false, thread_pools: false, pinning: false, horovod_cycle: false"
STORED = {
    "env": "command: 'echo rate 1', env: {CACHE_KEY: fixed, PGPASSWORD: Zqabcdefg, TF_VAR_x: 'a{repeat}', "
    "TF_VAR_db: hunter, DB: 'pg://u:Zqpw@h/{repeat}', SECRET_DIR: /x}",
    "params": "command: 'echo rate 1 {gpu_type} {warnings} {reduce}', params: {warnings: a, reduce: b}, "
    "cases: [{gpu_type: a100}]",
    "timed": "command: '{python} loop.py'",
    "search": "command: '{python} loop.py {batch_size}', batch_size: {search: [1, 2]}, "
    "env: {PGPASSWORD: Zqabcdefg, CACHE_KEY: fixed}",
    "four": f"{TORCH}, tuning: {{{FOUR}}}",
}


def store_cells(**of_each_run):
    for cell in CELLS:
        write_atomically(spec_path(cell["spec"]["cell"]), json.dumps(cell["spec"]))
        write_atomically(record_path(cell["spec"]["cell"], 1), json.dumps(cell["run"] | of_each_run))


def read_first_run():
    return run_from(read_json(record_path(CELLS[0]["spec"]["cell"], 1)))


@pytest.mark.parametrize("name", STORED)
def test_each_config_plans_the_settings_that_are_stored_for_it(entries, name):
    store_cells()
    (planned,) = entries(STORED[name], DEFAULTS)
    assert comparable_form(planned.spec.settings) in [comparable_form(s.settings) for s in Store().specs()]


@pytest.mark.parametrize("name", ["env", "params"])
def test_an_id_without_software_in_it_is_the_stored_one(entries, name):
    store_cells()
    (planned,) = entries(STORED[name], DEFAULTS)
    assert planned.id in [cell["spec"]["cell"] for cell in CELLS]


def test_settings_are_stored_as_they_always_were():
    store_cells()
    assert [stored_form(spec.settings) for spec in Store().specs()] == [c["spec"]["settings"] for c in CELLS]


def test_the_variables_that_an_earlier_release_hid_stay_hidden_but_for_a_folder(entries):
    env = entries(STORED["env"])[0].spec.settings.env
    hidden = {name for name, value in env.items() if value.startswith("<secret")}
    assert hidden == {"CACHE_KEY", "PGPASSWORD", "TF_VAR_db", "DB"}


@pytest.mark.parametrize(
    ("name", "value", "is_hidden"),
    [
        ("WANDB_KEY", "onlylowercaseletters", True),
        ("DB_PASS_PROD", "hunter2", True),
        ("SSH_KEY", "-----BEGIN KEY----- abc", True),
        ("GH_TOKEN_2", "abcdef", True),
        ("AUTH_HEADER", "Basic abcdef", True),
        ("MAX_TOKEN", "4096", False),
        ("TOKENIZERS_PARALLELISM", "off", False),
    ],
)
def test_a_variable_is_hidden_if_its_name_may_be_that_of_a_secret(entries, name, value, is_hidden):
    (planned,) = entries(f"command: 'echo rate 1', env: {{{name}: '{value}'}}")
    assert (planned.spec.settings.env[name] != value) == is_hidden


def test_a_param_with_the_name_of_a_column_gets_a_prefix(entries):
    (planned,) = entries(STORED["params"])
    assert [planned.columns[f"param_{name}"] for name in ("gpu_type", "warnings", "reduce")] == [
        "a100",
        "a",
        "b",
    ]


def test_four_switches_turn_off_only_themselves(entries):
    assert entries(STORED["four"], DEFAULTS)[0].spec.settings.tuning == {"pinning": False}


def test_a_stored_cell_keeps_all_switches_off_and_says_so(plan):
    store_cells()
    made = plan(f"{DEFAULTS}\nbenchmarks: [{{name: b, {STORED['four']}}}]", tag="tonight")
    assert made.cells[0].columns["tuning"] == "false"
    assert "Write `tuning: false`" in made.notices[0].text


@pytest.mark.parametrize(
    ("tuning", "expected"),
    [
        (f"{{{FOUR}, warm_start: true}}", [{"pinning": False}]),
        (f"[false, {{{FOUR}}}]", [False, {"pinning": False}]),
    ],
)
def test_the_four_switches_can_be_asked_for_beside_stored_results(entries, tuning, expected):
    store_cells()
    assert [each.spec.settings.tuning for each in entries(f"{TORCH}, tuning: {tuning}", DEFAULTS)] == expected


def test_what_this_release_measured_without_tuning_does_not_stand_for_four_switches(entries):
    (untuned,) = entries(f"{TORCH}, tuning: false", DEFAULTS)
    Store().write_spec(untuned.spec)
    Store().write_run(untuned.id, 1, Run(Status.OK))
    assert entries(STORED["four"], DEFAULTS)[0].id != untuned.id


def test_a_timed_command_has_its_stored_settings_in_any_folder(entries):
    (planned,) = entries(STORED["timed"], DEFAULTS)
    assert stored_form(planned.spec.settings) in [cell["spec"]["settings"] for cell in CELLS]


def test_a_stored_plain_command_stays_one_cell_without_the_timing_of_the_defaults(plan):
    store_cells()
    made = plan(f"defaults: {{device: cpu, seconds: [1, 2]}}\nbenchmarks: [{{name: b, {STORED['env']}}}]")
    assert ([each.id for each in made.cells], made.notices) == ([CELLS[0]["spec"]["cell"]], [])


def test_it_keeps_its_id_when_it_is_measured_again_unless_it_then_calls_timed(entries):
    store_cells()
    Store().archive_runs(cell := CELLS[0]["spec"]["cell"])
    Store().write_run(cell, 1, Run(Status.OK))
    assert entries(STORED["env"], DEFAULTS)[0].id == cell
    Store().write_run(cell, 1, Run(Status.OK, timed=True))
    assert entries(STORED["env"], DEFAULTS)[0].spec.settings.seconds == 1


def test_a_stored_plain_command_does_not_stand_for_one_with_a_length_of_its_own(entries):
    store_cells()
    assert entries(f"{STORED['env']}, seconds: 1", DEFAULTS)[0].spec.settings.seconds == 1


@pytest.mark.parametrize(
    ("keys", "defaults"), [("", DEFAULTS.replace("seconds: 1", "seconds: 2")), (", seconds: 2", DEFAULTS)]
)
def test_a_stored_cell_does_not_stand_for_one_of_another_length(entries, keys, defaults):
    store_cells()
    assert entries(STORED["timed"] + keys, defaults)[0].spec.settings.seconds != 1


def test_the_limit_that_ended_an_old_run_is_read_from_its_reason(entries):
    store_cells(status="timeout", reason="still running after 60 s. If it needs longer, raise timeout")
    run = read_first_run()
    specs = [entries(f"command: ls, timeout: {seconds}")[0].spec for seconds in (60, 61)]
    assert [raised_limit(run, spec) for spec in specs] == ["", "timeout"]


@pytest.mark.parametrize(
    ("command", "peak"), [("python /opt/trainmark/train/__main__.py spec.json", 469.0), ("./train", None)]
)
def test_only_a_command_loses_the_memory_that_the_first_releases_could_miscount(command, peak):
    store_cells(command=command, cpu_memory_peak=469.0, wall_time=9.0)
    assert read_first_run().cpu_memory_peak == peak
