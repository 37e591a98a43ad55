"""What the hook and the recorder make of a real process. No runner is started."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from trainmark.launch.provenance import Provenance
from trainmark.messages.provenance import ChangeMessage
from trainmark.provenance import notes
from trainmark.provenance.changes import CurrentState
from trainmark.provenance.git import git_state
from trainmark.schema.files import log_path
from trainmark.schema.run import CLOCK_METHOD, Run
from trainmark.schema.status import Status


def record(spec):
    log_path(spec.cell, 1).parent.mkdir(parents=True)
    log_path(spec.cell, 1).touch()
    provenance, env = Provenance(spec), os.environ | spec.settings.env
    with notes.notes_file() as file:
        command = spec.settings.command.replace("{python}", sys.executable)
        subprocess.run(command, shell=True, check=True, env=env | notes.hook_variables(file, env, True))
        return provenance.completed(Run(Status.OK), 1, notes.joined([notes.read_notes(file)]))


@pytest.mark.parametrize(
    ("folder", "inputs"), [("checkout", "[]"), ("checkout", "[checkout]"), ("cache/trainmark", "[]")]
)
@pytest.mark.parametrize(("module", "is_framework"), [("jax", True), ("helpers.jax", False)])
def test_a_framework_counts_wherever_its_source_lies(
    entries, monkeypatch, folder, inputs, module, is_framework
):
    for package in ("jax", "helpers", "helpers/jax"):
        Path(folder, package).mkdir(parents=True)
        Path(folder, package, "__init__.py").touch()
    Path("x.py").write_text(f"import importlib\nimportlib.import_module('{module}')")
    (planned,) = entries(f"command: '{{python}} x.py', inputs: {inputs}, env: {{PYTHONPATH: {folder}}}")
    run = record(planned.spec)
    assert run.loaded.framework_processes == int(is_framework)
    assert CurrentState({}).changes_since(run, planned.spec, set(), True) == []
    monkeypatch.setenv("XLA_FLAGS", "other")
    expected = [ChangeMessage.VALUE_CHANGED(name="XLA_FLAGS", old="unset", new="other")] * is_framework
    assert CurrentState({}).changes_since(run, planned.spec, set(), True) == expected


def test_a_change_never_holds_the_value_of_a_variable_that_may_be_a_secret(entries, monkeypatch):
    monkeypatch.setenv("PHRASE", "first of two")
    (planned,) = entries("command: 'true $PHRASE'")
    run = record(planned.spec)
    monkeypatch.setenv("PHRASE", "second of two")
    (change,) = CurrentState({}).changes_since(run, planned.spec, set(), True)
    assert (change.code, change.fields) == ("hidden_value_changed", {"name": "PHRASE"})


@pytest.mark.parametrize(
    ("keys", "facts", "is_stale"),
    [
        ("command: 'true'", {}, False),
        ("command: 'true'", {"timed": True}, True),
        ("model: mnist_mlp", {}, False),
        ("model: mnist_mlp", {"turns": 5}, True),
        ("model: mnist_mlp, dataset: mnist_5k", {}, True),
        ("model: mnist_mlp, dataset: mnist_5k, epochs: 1", {}, False),
    ],
)
def test_an_earlier_clock_makes_stale_only_what_it_could_misread(entries, keys, facts, is_stale):
    (planned,) = entries(keys)

    def changes(clock_method):
        run = Run(Status.OK, clock_method=clock_method, **facts)
        return CurrentState({}).changes_since(run, planned.spec, set(), True)

    assert (ChangeMessage.EARLIER_CLOCK() in changes(0)) == is_stale
    assert ChangeMessage.EARLIER_CLOCK() not in changes(CLOCK_METHOD)


def test_the_state_of_git_is_found_from_a_folder_inside_the_repository(monkeypatch):
    assert git_state() == {}
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "start", "--allow-empty"], check=True)
    Path("inside").mkdir()
    monkeypatch.chdir("inside")
    assert git_state() == {"commit": subprocess.getoutput("git rev-parse HEAD")[:12], "dirty": "no"}
