"""The defaults by which built-in training runs faster, and their switches."""

from pathlib import Path

import pytest

from trainmark.launch import tuning
from trainmark.launch.placement import place
from trainmark.launch.spawners import can_fork
from trainmark.messages.errors import UserError
from trainmark.provenance.changes import tuning_changes
from trainmark.schema import catalog
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system import withheld_tuning

BASE = "model: ResNet50, device: cpu, workers: 2"
# The others change kernels, and need TensorFlow to be tested.
SWITCHES = [*catalog.PROCESS_SWITCHES, "warm_start"]


@pytest.fixture
def settings(entries, monkeypatch):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    return lambda keys: entries(keys)[0].spec.settings


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_switch_turns_off_its_own_default(settings, switch):
    own = settings(f"{BASE}, tuning: {{{switch}: false}}")
    in_effect = {*tuning.in_effect(own), *(["warm_start"] if can_fork(Spec("", own, {}, {}, 0)) else [])}
    assert in_effect == set(SWITCHES) - {switch}


def test_without_tuning_nothing_is_set_and_workers_share_their_cores(settings):
    plain = settings(f"{BASE}, tuning: false")
    assert tuning.environment(plain) == tuning.in_effect(plain) == {}
    assert [slot.cores for slot in place(plain, [4, 5, 6], [])[0]] == [[4, 5], [4, 5]]


def test_the_users_variables_stand_and_are_not_claimed(settings, monkeypatch):
    own = settings(f"{BASE}, env: {{HOROVOD_CYCLE_TIME: 2}}")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "7")  # but for this, which would overrule `threads`
    assert tuning.environment(own).keys() == {"TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"}
    assert tuning.in_effect(own).keys() == {"thread_pools", "pinning"}


def test_short_steps_keep_horovods_own_cycle(settings):
    assert "horovod_cycle" not in tuning.in_effect(settings("model: mnist_cnn, workers: 2"))
    assert "horovod_cycle" not in tuning.in_effect(settings(f"{BASE}, image_size: 32"))


@pytest.mark.parametrize(
    ("batch", "threads", "ms"), [(1, 1, "10"), (4, 1, "20"), (32, 1, "40"), (32, 16, "10")]
)
def test_the_cycle_grows_with_the_work_of_a_step(settings, batch, threads, ms):
    own = settings(f"{BASE}, batch_size: {batch}, threads: {threads}")
    assert tuning.environment(own)["HOROVOD_CYCLE_TIME"] == ms


def test_tuning_is_an_axis_and_its_default_makes_no_new_cell(entries):
    on, off = entries(f"{BASE}, tuning: [true, {{onednn: true}}, false]")
    assert on.id == entries(BASE)[0].id != off.id
    for unwanted, left in (("true", off), ("false", on)):
        assert entries(f"{BASE}, tuning: [true, false], exclude: [{{tuning: {unwanted}}}]") == [left]
    with pytest.raises(UserError, match="Did you mean 'onednn'"):
        entries(f"{BASE}, tuning: {{onedn: false}}")


@pytest.mark.parametrize(
    ("keys", "has_avx_512", "is_forced"),
    [
        ("batch_size: 1", False, False),
        ("batch_size: 1", True, False),
        ("global_batch_size: 2", False, False),
        ("batch_size: 2", False, True),
        ("dataset: 'own.py:data'", False, False),
        ("dataset: 'own.py:data'", True, True),
    ],
)
def test_onednn_is_left_to_tensorflow_where_a_batch_can_hold_one_sample(
    settings, monkeypatch, keys, has_avx_512, is_forced
):
    Path("own.py").write_text("def data(*_): ...")
    monkeypatch.setattr(withheld_tuning, "_has_avx_512", lambda: has_avx_512)
    own = settings(f"{BASE}, {keys}")
    assert ("TF_ENABLE_ONEDNN_OPTS" in tuning.environment(own)) == is_forced
    recorded = tuning.in_effect(own)
    assert ("onednn" in recorded, "onednn, as" in recorded.get("left_out", "")) == (is_forced, not is_forced)


def test_light_models_keep_horovods_own_cycle_also_on_large_images(settings):
    assert "HOROVOD_CYCLE_TIME" not in tuning.environment(settings("model: MobileNetV3Small, workers: 2"))


@pytest.mark.parametrize(
    ("keys", "had", "is_stale"),
    [
        ("device: cpu, batch_size: 1", ["onednn", "pinning"], True),
        ("device: cpu, batch_size: 1", ["pinning", "left_out"], False),
        ("device: cpu, batch_size: 2", ["onednn"], False),
        ("device: gpu, batch_size: 1", ["pinning"], False),
    ],
)
def test_only_a_stored_run_with_a_switch_that_is_now_withheld_is_stale(entries, keys, had, is_stale):
    spec, run = entries(f"model: ResNet50, {keys}")[0].spec, Run("ok", tuning=dict.fromkeys(had, "on"))
    assert bool(list(tuning_changes(spec, run))) == is_stale


@pytest.mark.parametrize(("options", "is_stale"), [("1", True), ("16", False), ("1 --no-tuning", False)])
def test_so_is_an_earlier_releases_run_of_trainmark_synthetic(entries, options, is_stale):
    command = f"trainmark synthetic --batch-size {options}"
    spec = entries(f"command: {command}, device: cpu")[0].spec
    assert bool(list(tuning_changes(spec, Run("ok", command=command)))) == is_stale
