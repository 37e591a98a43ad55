"""Planning for two frameworks, and for cases that have their own label and metrics."""

import pytest

from trainmark.messages.errors import UserError
from trainmark.plan import labels
from trainmark.system import interpreter, probe

RATE = "metrics: {throughput: {pattern: 'rate (.+)', unit: %s}}"


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    """Our interpreter has PyTorch. Returns its distributions."""
    facts = probe.facts()
    facts["distributions"]["torch"] = "torch", "2.13.0+cpu"
    monkeypatch.setattr(interpreter, "_facts", lambda _: facts)
    return facts["distributions"]


def test_each_framework_has_its_defaults_and_only_its_own_versions(entries):
    first, second = entries("model: gpt, framework: [tensorflow, PyTorch]")
    shown = [[cell.columns[key] for key in ("framework", "mode", "strategy")] for cell in (first, second)]
    assert shown == [["tensorflow", "hybrid", "horovod"], ["torch", "imperative", "ddp"]]
    assert first.work == second.work
    assert ("torch" in first.spec.software, list(second.spec.software)) == (False, ["python", "torch"])
    (unnamed,) = entries("model: gpt")
    assert (unnamed.id, unnamed.columns["framework"]) == (first.id, "tensorflow")


def test_a_switch_of_the_other_framework_makes_no_cell(entries):
    cells = entries("model: gpt, framework: [tensorflow, torch], tuning: [true, {fused_attention: false}]")
    assert [cell.columns["framework"] for cell in cells] == ["tensorflow", "torch", "torch"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("framework: torch, mode: xla", "PyTorch has no mode xla"),
        ("framework: torch, strategy: horovod", "Use one of ddp, single, fsdp"),
        ("strategy: fsdp", "or framework: torch"),
        ("framework: torch, profile: layers", "no profile layers"),
        ("framework: torch, strategy: fsdp, fp16_allreduce: true", "only Horovod and ddp"),
        ("framework: torch, gpus: 1", "CPU build"),
        ("framework: torch, cases: [{model: MobileNet}]", "PyTorch has no model MobileNet"),
    ],
)
def test_what_cannot_work_is_skipped_with_the_reason(entries, four_gpus, keys, reason):
    assert reason in str(entries(f"model: resnet50, {keys}")[0].skip_reason)


@pytest.mark.parametrize("keys", ["model: gpt, framework: torch", "command: a.py, launcher: torchrun"])
def test_without_pytorch_the_reason_has_the_command_to_install_it(entries, torch, keys):
    del torch["torch"]
    assert "-m pip install torch==" in str(entries(keys)[0].skip_reason)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("model: gpt, model_args: {heads: 5}", "no multiple of heads"),
        ("model: gpt, dataset_args: {sequence_length: 2000}", "exceed the context of 1024"),
        ("command: 'python a.py', launcher: torchrun", "Leave out 'python'"),
        (f"cases: [{{model: gpt}}, {{command: a, {RATE % 'tokens/s'}}}]", "has samples/s and tokens/s"),
        (f"cases: [{{command: a, {RATE % 'ms'}}}, {{command: b, format: horovod}}]", "the metric throughput"),
    ],
)
def test_what_would_mislead_is_refused(entries, keys, message):
    with pytest.raises(UserError, match=message):
        entries(keys)


def test_the_new_keys_still_serve_as_the_names_of_params(entries):
    command = "command: 'run {framework} {label} {format} {peak_tflops}'"
    (cell,) = entries(f"{command}, cases: [{{framework: jax, label: a, format: b, peak_tflops: 3}}]")
    assert cell.spec.settings.params == {"framework": "jax", "label": "a", "format": "b", "peak_tflops": "3"}
    assert (cell.label, cell.columns["label"], cell.peak_tflops) == ("", "a", 0)


def test_a_benchmarks_patterns_spare_its_built_in_cell_and_both_are_ranked(entries):
    reading = "format: horovod, metrics: {score: 'score (.+)'}"
    built_in, command = entries(f"{reading}, cases: [{{model: gpt}}, {{command: a}}]")
    assert {name: metric.optional for name, metric in built_in.metrics.items()} == {"score": True}
    assert (not command.metrics["score"].optional, "throughput" in command.metrics) == (True, True)
    assert command.work == built_in.work
    assert not entries("model: gpt, metrics: {score: 'score (.+)'}")[0].metrics["score"].optional


def test_a_command_is_ranked_only_with_what_is_alike(plan):
    def planned(keys):
        made = plan(f"benchmarks: [{{name: b, {keys}}}]")
        *built_in, command = made.cells
        return [cell.work == command.work for cell in built_in], " ".join(n.text for n in made.notices)

    two = "{model: [gpt, lstm]}"
    assert planned(f"cases: [{two}, {{command: 'a {{model}}', params: {{model: LSTM}}}}]") == (
        [False, True],
        "",
    )
    ranked, notice = planned(f"cases: [{two}, {{command: a}}]")
    assert (ranked, "differ in model" in notice) == ([False, False], True)
    ranked, notice = planned(f"{RATE % 'tokens/s'}, cases: [{{model: gpt}}, {{command: a}}]")
    assert (ranked, "not in samples/s" in notice) == ([False], True)


def test_a_label_takes_the_place_of_what_its_cells_share(entries):
    cases = "[{label: ours, model: gpt, batch_size: [2, 4]}, {label: theirs, command: a}, {command: b}]"
    assert list(labels.cell_labels(entries(f"cases: {cases}")).values()) == [
        "ours, batch_size=2, 1 CPU worker",
        "ours, batch_size=4, 1 CPU worker",
        "theirs, 1 CPU worker",
        "b, 1 CPU worker",
    ]


def test_two_labels_for_one_cell_get_a_notice(plan):
    made = plan("benchmarks: [{name: b, command: x, cases: [{label: a}, {label: b}]}]")
    assert [cell.label for cell in made.cells] == ["a"]
    assert "cases[1] runs the same" in made.notices[0].text
