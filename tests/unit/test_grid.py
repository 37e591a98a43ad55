import pytest

from project import RATE
from trainmark import horovod
from trainmark.messages.errors import UserError
from trainmark.plan import grid
from trainmark.store.migrations import stored_form
from trainmark.system import interpreter


def pick(entries, *names):
    return [tuple(stored_form(entry.spec.settings).get(name) for name in names) for entry in entries]


def test_cases_cross_the_axes_and_exclude_removes_cells(entries):
    cells = entries(
        "mode: [imperative, hybrid], workers: [1, 2], exclude: [{model: ResNet50, mode: imperative}],"
        "cases: [{model: mnist_cnn, batch_size: 128}, {model: ResNet50}]"
    )
    assert sorted(pick(cells, "model", "batch_size", "mode", "workers")) == [
        ("ResNet50", 32, "hybrid", 1),
        ("ResNet50", 32, "hybrid", 2),
        ("mnist_cnn", 128, "hybrid", 1),
        ("mnist_cnn", 128, "hybrid", 2),
        ("mnist_cnn", 128, "imperative", 1),
        ("mnist_cnn", 128, "imperative", 2),
    ]


def test_an_inner_level_overrides_the_alternatives_of_an_outer_one(entries):
    top = "defaults: {seconds: 5, batch_size: 8, device: cpu, workers: [1, 2], env: {A: 1, B: 1}}"
    cells = entries("model: mnist_cnn, steps: 3, global_batch_size: 64, gpus: 4, env: {B: 2}", top)
    assert pick(cells, "seconds", "steps", "batch_size", "device", "workers", "env") == [
        (None, 3, 16, "gpu", 4, {"A": "1", "B": "2"})
    ]


def test_defaults_reach_only_the_benchmarks_they_apply_to(entries):
    top = "defaults: {mode: [hybrid, imperative], batch_size: [8, 16], params: {a: [1, 2]}}"
    assert pick(entries("command: ls", top), "mode", "batch_size", "params") == [(None, None, None)]
    assert pick(entries("command: 'ls {batch_size}'", top), "batch_size") == [(8,), (16,)]
    assert pick(entries("model: mnist_cnn", top), "params") == [(None,)] * 4


def test_params_can_be_named_bare_in_cases_and_exclusions(entries):
    cells = entries("command: 'x {a} {model}', params: {a: [1, 2]}, cases: [{model: m}], exclude: [{a: 2}]")
    assert pick(cells, "params") == [({"a": "1", "model": "m"},)]


def test_params_stay_as_typed(entries):
    cells = entries("command: 'x {v}', params: {v: [1.10, 1.1, no, 010, 1e-3]}")
    assert [entry.columns["v"] for entry in cells] == ["1.10", "1.1", "no", "010", "1e-3"]


def test_a_param_never_overwrites_a_fixed_column(entries):
    (cell,) = entries("command: 'x {n} {status}', params: {n: 3, status: a}")
    assert (cell.columns["param_n"], cell.columns["param_status"]) == ("3", "a")
    assert "n" not in cell.columns


def test_an_exclusion_that_matches_nothing_gets_a_notice(plan):
    (notice,) = plan("benchmarks: [{name: b, command: ls, exclude: [{workers: 2}]}]").notices
    assert "exclude[0] matches no cell" in notice.text


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("gpus: 2", "needs 2 GPUs, and this machine has none"),
        ("strategy: single, workers: 2", "strategy single has one worker"),
        ("strategy: single, fp16_allreduce: true", "only Horovod and ddp have an all-reduce"),
        ("epochs: 1", "synthetic data has no epochs"),
        ("dataset: ptb", "lstm and gpt need text"),
        ("target: {validation_accuracy: 0.9}", "nothing to learn"),
        ("image_size: 2", "too small"),
    ],
)
def test_what_cannot_run_is_skipped_with_a_reason(entries, keys, reason):
    assert reason in str(entries(f"model: mnist_cnn, {keys}")[0].skip_reason)


def test_gpu_cells_run_up_to_the_gpus_present(entries, four_gpus):
    cells = entries("command: ls, gpus: [0, 1, 4, 8]")
    assert pick(cells, "device", "workers", "threads") == [
        ("cpu", 1, 1),
        ("gpu", 1, 4),
        ("gpu", 4, 4),
        ("gpu", 8, 4),
    ]
    assert [bool(cell.skip_reason) for cell in cells] == [False, False, False, True]


@pytest.mark.parametrize(("cpu_build", "device"), [(True, "cpu"), (False, "gpu")])
def test_auto_takes_a_gpu_only_if_tensorflow_can(entries, four_gpus, monkeypatch, cpu_build, device):
    monkeypatch.setattr(interpreter.Interpreter, "is_cpu_build", lambda *_: cpu_build)
    assert pick(entries("model: mnist_cnn"), "device") == [(device,)]
    assert ("CPU build" in str(entries("model: mnist_cnn, gpus: 1")[0].skip_reason)) == cpu_build


def test_without_a_compiler_only_horovod_cells_are_skipped(entries, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(horovod, "_installed", lambda interpreter: None)
    with_horovod, single = entries("model: mnist_cnn, strategy: [horovod, single]")
    assert "Install a C++17 compiler" in str(with_horovod.skip_reason)
    assert not single.skip_reason


def test_the_timing_of_the_defaults_reaches_every_command(entries):
    cases = "cases: [{model: mnist_mlp}, {command: a}, {command: b, steps: 3}]"
    cells = entries(cases, top="defaults: {seconds: [1, 2]}")
    assert pick(cells, "seconds", "steps") == [(1, None), (2, None)] * 2 + [(None, 3)]
    assert ["seconds" in cell.spec.inherited_timing for cell in cells] == [False, False, True, True, False]


def test_a_param_keeps_the_timing_of_its_name_away(entries):
    cells = entries("command: 'a {steps}', params: {steps: 7}", top="defaults: {steps: 5, warmup: 2}")
    assert pick(cells, "steps", "warmup", "params") == [(None, 2, {"steps": "7"})]


def test_a_plain_command_is_invalid_only_for_a_timing_of_its_own(project):
    plain = {"command": "echo rate 5", "metrics": RATE}
    project.configure(
        plain | {"name": "inherits"},
        plain | {"name": "own", "warmup": 3},
        plain | {"name": "search", "command": "echo rate {batch_size}", "batch_size": {"search": [1, 2]}},
        defaults={"device": "cpu", "seconds": 5},
    )
    project.measure(passes=False)
    assert project.statuses() == {"inherits": "ok", "own": "invalid", "search": "ok"}


def test_each_case_reads_its_logs_with_its_own_patterns(entries):
    cases = "[{command: 'a {n}', require: one}, {command: 'b {n}', metrics: {m: 'other (.+)'}}]"
    cells = entries(f"params: {{n: [1, 2]}}, metrics: {{m: 'm (.+)'}}, cases: {cases}")
    found = [(cell.metrics["m"].pattern, cell.require) for cell in cells]
    assert found == [("m (.+)", ["one"])] * 2 + [("other (.+)", [])] * 2


def test_the_axes_under_model_args_count_towards_the_limit_of_runs(entries, monkeypatch):
    keys = "model: gpt, model_args: {layers: [1, 2, 3], heads: [2, 4]}, repeats: 1"
    assert len(entries(keys)) == 6
    monkeypatch.setattr(grid, "MAX_RUNS", 5)
    with pytest.raises(UserError, match="over 5 runs"):
        entries(keys)
