import json
import os
from pathlib import Path

import pytest

from trainmark.messages.errors import UserError
from trainmark.plan.identity import make_spec
from trainmark.schema import catalog
from trainmark.schema.settings import StrategyArgs, TrainingSettings
from trainmark.system import inputs, interpreter

BASE = "model: mnist_cnn"


@pytest.fixture
def ids(entries):
    return lambda *arguments, **overrides: [entry.id for entry in entries(*arguments, **overrides)]


@pytest.mark.parametrize(
    "keys",
    [
        "model: ' MNIST_CNN '",
        "model: [mnist_cnn, mnist_cnn]",
        f"{BASE}, mode: hybrid, strategy: horovod, batch_size: '32', seconds: 10s, learning_rate: 1e-3",
        f"{BASE}, profile: none, tf32: false, precision: float32, model_args: {{}}",
        f"{BASE}, gpus: 0, env: {{}}, tag: ''",
        f"{BASE}, repeats: 9, timeout: 5m, stall_timeout: none, expect: oom, metrics: {{x: 'x (.)'}}",
    ],
)
def test_the_same_measurement_has_the_same_id(ids, keys):
    assert ids(keys) == ids(BASE)


def test_every_setting_makes_another_id(ids):
    changes = [
        "workers: 2", "gpus: 1", "threads: 2", "batch_size: 8", "global_batch_size: 32", "seed: 1", "tag: a",
        "env: {A: b}", "image_size: 32", "dataset: mnist_5k", "mode: eager", "strategy: single", "warmup: 3",
        "fp16_allreduce: true", "optimizer: sgd", "learning_rate: 0.5", "seconds: 3", "steps: 10",
        "epochs: 10", "precision: mixed_float16", "profile: layers", "dataset: mnist",
        "dataset: mnist, target: {validation_loss: 1}",
    ]  # fmt: skip
    found = ids(BASE) + [cell for change in changes for cell in ids(f"{BASE}, {change}")]
    assert len({cell[-12:] for cell in found}) == len(changes) + 1


def test_swapping_two_values_makes_another_id(ids):
    assert ids("command: 'x {a} {b}', params: {a: 1, b: 2}") != ids(
        "command: 'x {a} {b}', params: {a: 2, b: 1}"
    )


def test_ids_of_stored_results_stay(ids):
    assert ids("command: 'python train.py {lr}', params: {lr: 0.1}") == ["train-lr_0.1-1cpu-fade9fcdc26b"]


def test_versions_count_only_where_the_interpreter_is_ours(ids, monkeypatch):
    kinds = [BASE, "command: '{python} x'", "command: x"]
    before = [ids(keys) for keys in kinds]
    monkeypatch.setitem(interpreter._facts(interpreter.OURS)["distributions"], "keras", ("keras", "9"))
    assert [ids(keys) != old for keys, old in zip(kinds, before, strict=True)] == [True, True, False]


def test_a_new_revision_renews_built_in_cells_only(ids, monkeypatch):
    built_in, command = ids(BASE), ids("command: x")
    monkeypatch.setitem(catalog.BACKEND_REVISIONS, "tensorflow", 99)
    assert ids(BASE) != built_in
    assert ids("command: x") == command


@pytest.mark.parametrize("pattern", ["src", "src/**/*.py", "./src/deep/a.py"])
def test_inputs_count_by_content(ids, monkeypatch, pattern):
    monkeypatch.setattr(inputs, "YOUNG_NS", 0)
    script = Path("src/deep/a.py")
    script.parent.mkdir(parents=True)
    script.write_text("1")
    keys = f"command: x, inputs: ['{pattern}']"
    before = ids(keys)
    os.utime(script, (1, 1))
    Path("src/__pycache__").mkdir()
    Path("src/__pycache__/a.py").touch()
    assert ids(keys) == before
    script.write_text("2")
    os.utime(script, (1, 1))
    assert ids(keys) != before


def test_our_own_folders_are_not_inputs():
    for name in ("a.py", "results/x/train.log", "reports/runs.csv", ".snakemake/log"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("loop").symlink_to(".")
    assert list(inputs.covered_names(".")) == ["a.py"]


def test_an_id_is_one_safe_path_part(ids):
    (cell,) = ids("command: '../x {p}', params: {p: '../../$(a b)'}")
    assert cell[:-13] == "x-p_.._.._a_b-1cpu"


def test_a_config_reads_the_same_however_it_was_saved(plan):
    text = "benchmarks:\n  - name: b\n    command: x {a}\n    params: {a: [0.1, 2]}\n"
    data = {"benchmarks": [{"name": "b", "command": "x {a}", "params": {"a": [0.1, 2]}}]}
    merged = "benchmarks:\n  - <<: {name: other, command: 'x {a}'}\n    name: b\n    params: {a: [0.1, 2]}\n"
    forms = [text.replace("\n", "\r\n"), text.encode("utf-8-sig"), text.encode("utf-16"), merged]
    for form in [*forms, json.dumps(data, indent="\t")]:
        assert plan(form).cells == plan(text).cells


def test_cases_that_make_one_cell_must_read_it_alike(plan):
    config = "benchmarks: [{{name: b, command: x, cases: [{{label: a}}, {{{}}}]}}]"
    with pytest.raises(UserError, match=r"cases\[1\]: this runs the same .* differs in require"):
        plan(config.format("label: a, require: done"))
    (notice,) = plan(config.format("label: b")).notices
    assert "whose label stands" in notice.text


def test_only_gloo_between_nodes_is_measured_again_for_the_interface_of_our_horovod():
    def revision(**keys):
        return make_spec(TrainingSettings(model="mnist_mlp", device="cpu", workers=2, **keys), {}).revision

    assert revision(nodes=2) == revision(nodes=1) + 1
    assert revision(nodes=2, strategy_args=StrategyArgs(transport="mpi")) == revision(nodes=1)
