from pathlib import Path

import pytest

from project import shared
from trainmark.extract.logs.metrics import read_metrics
from trainmark.messages.errors import UserError
from trainmark.workloads.tasks.task_file import Task, read_tasks

FILE = r"""
[policy]
metrics = ['a']

[res-net.50 x]
patterns = ['Speed: (\d+\.\d+|\d+)', 'Speed: (\d+\.\d+|\d+)', 'took \d+s']
metrics = ['speed', 'speed p90', 'time']
compute_method = ['average_aggregate', 'p90', 'total']
command_to_execute = python train.py --gpus 2 --num-epochs=20 --done 100%
num_gpus = 2

[uneven]
patterns = ['a', 'b']
metrics = ['a']
compute_method = ['last']
command_to_execute = true

[code]
patterns = [open('ran', 'w').name]
command_to_execute = true"""


@pytest.fixture(autouse=True)
def _task_file(_empty_folder_without_gpus):
    Path("t.cfg").write_text(FILE)


@pytest.mark.parametrize(
    ("command", "own", "count", "right"),
    [("x --gpus 16", 16, 4, "x --gpus 4"), ("x --num_gpus=8 y", 8, 2, "x --num_gpus=2 y"),
     ("x --gpus 1,0,2,3", 4, 4, "x --gpus 1,0,2,3"), ("x --gpus 8 --lr 1", 8, 0, "x --lr 1"),
     ("x --gpus 0", 1, 1, "x --gpus 0"),
     ("x --gpus-per-node 8 --gpus '8'", 8, 2, "x --gpus-per-node 8 --gpus 2")],
)  # fmt: skip
def test_gpus_are_rewritten(command, own, count, right):
    assert Task("t", command, own, {}).with_gpus(command, count) == right


@pytest.mark.parametrize(
    ("command", "message"),
    [("x --gpus 1,0,2,3", "contradicts 2"), ("x --gpus 0 1 2 3", "contradicts 2"), ("x", "no --gpus")],
)
def test_gpus_that_cannot_be_rewritten_are_refused(command, message):
    with pytest.raises(UserError, match=message):
        Task("t", command, 4, {}).with_gpus(command, 2)


def test_gpus_and_epochs_are_axes(entries):
    found = entries("tasks: t.cfg, task: 'res*', gpus: [0, 4], epochs: 1")
    assert [entry.spec.settings.command for entry in found] == [
        "python train.py --num-epochs=1 --done 100%",
        "python train.py --gpus 4 --num-epochs=1 --done 100%",
    ]
    assert [(e.columns["device"], e.columns["workers"], e.columns["epochs"]) for e in found] == [
        ("cpu", "1", "1"),
        ("gpu", "4", "1"),
    ]
    assert found[0].metrics["throughput"].pattern == found[0].metrics["speed"].pattern


def test_the_workers_count_scales_two_methods():
    Path("x.log").write_text("[0]<stdout>:Speed: 10 took 30s\n[1]<stdout>:Speed: 30 took 30s\n")
    (task,) = read_tasks(Path("t.cfg"), ["res-net.50 x"], {"DEEPLEARNING_WORKERS_COUNT": "2"})
    values = read_metrics(Path("x.log"), task.metrics, 1).values
    assert (values["speed"], values["time"]) == (40, 30)


@pytest.mark.parametrize(
    ("keys", "message"),
    [("task: uneven", r"section \[uneven\]: the lists differ"), ("task: code", "not a list of texts"),
     ("task: policy", "has no command"), ("task: unevn", "Did you mean 'uneven'"),
     ("task: all, model: gpt", "a benchmark of tasks has no model"),
     ("gpus: 1", "choose with task"), ("task: 'res*', throughput_metric: sped", "Did you mean 'speed'")],
)  # fmt: skip
def test_mistakes_are_refused(entries, keys, message):
    with pytest.raises(UserError, match=message):
        entries(f"tasks: t.cfg, {keys}")
    assert not Path("ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_file_reads_the_same_however_it_was_saved(encoding):
    Path("saved.cfg").write_bytes(FILE.lstrip().replace("\n", "\r\n").encode(encoding))
    assert read_tasks(Path("saved.cfg"), ["res*"]) == read_tasks(Path("t.cfg"), ["res*"])


def test_the_real_task_file(entries):
    found = entries(f"tasks: {shared('tasks/task_config_template.cfg')}, task: all")
    assert [entry.columns["workers"] for entry in found] == ["8"] * 6
    assert sum("throughput" in entry.metrics for entry in found) == 4


def test_an_inherited_workers_count_makes_another_cell(entries, monkeypatch):
    (before,) = entries("tasks: t.cfg, task: 'res*'")
    monkeypatch.setenv("DEEPLEARNING_WORKERS_COUNT", "4")
    assert entries("tasks: t.cfg, task: 'res*'")[0].id != before.id


def test_a_task_takes_no_timing_from_the_defaults(entries):
    keys = "tasks: t.cfg, task: 'res*'"
    assert [cell.id for cell in entries(keys, top="defaults: {seconds: [1, 2]}")] == [entries(keys)[0].id]
