"""`timed: true` on scripts of PyTorch, Trainer and Lightning. The cases are in unedited_torch/."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from project import Project

pytestmark = pytest.mark.torch

CASES = Path(__file__).with_name("unedited_torch")

# In these the samples are in doubt. All other cases must have the script's own count.
UNCOUNTED = {
    "batch_of_graphs",
    "batches_made_by_the_data_set",
    "compiled_step_without_a_loader",
    "frozen_encoder_with_a_row_for_each_position",
    "list_of_images",
    "nested_tensors",
    "nodes_and_edges",
    "part_of_each_batch",
    "sampler_that_gives_both_the_same",
    "simclr_with_joined_views",
    "simclr_without_a_loader",
    "tensor_parallel",
    "two_loaders_for_one_pass",
    "two_losses_of_one_batch",
    "wgan_without_a_loader",
}
# In these only some steps are.
PARTLY_COUNTED = {
    "batch_for_several_updates",
    "loader_read_in_advance",
    "loader_that_is_cycled",
    "second_pass_now_and_then",
}


def cases_of(*modules):
    texts = [(CASES / f"{module}.py").read_text() for module in modules]
    return [name for text in texts for name in re.findall(r"@case\ndef (\w+)", text)]


def record(folder, *modules, ranks=1, **variables):
    """Run the cases of these modules, and return what rank 0 told its clock in each."""
    command = [sys.executable, CASES / "record.py", folder / "{rank}.json", *modules]
    environments = [{"RANK": str(rank)} for rank in range(ranks)] if ranks > 1 else [{}]
    processes = [subprocess.Popen(command, cwd=folder, env=os.environ | variables | e) for e in environments]
    try:
        assert [process.wait(timeout=600) for process in processes] == [0] * ranks
    finally:
        for process in processes:
            process.kill()
    return json.loads((folder / "0.json").read_text())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return record(tmp_path_factory.mktemp("plain"), "counts", "times", "unchanged")


@pytest.fixture(scope="module")
def trainers(tmp_path_factory):
    return record(tmp_path_factory.mktemp("trainers"), "trainers")


def timed_steps(result):
    """Return the steps that a run could time: not the first, and none up to a new warm-up."""
    assert "error" not in result, result["error"]
    steps = result["steps"]
    return steps[1 + max((i for i, step in enumerate(steps) if step.get("restarts")), default=0) :]


def check_counts(name, result):
    steps = timed_steps(result)
    assert len(steps) >= 3 and result["clocks"] == 1, name
    counted = [step for step in steps if step["samples"] is not None]
    assert [[step["samples"], step["tokens"] or 0] for step in counted] == [s["own"] for s in counted], name
    if name in PARTLY_COUNTED:
        assert 0 < len(counted) < len(steps), name
    else:
        assert len(counted) == (0 if name in UNCOUNTED else len(steps)), name


def pauses(result):
    return [step["between"] for step in timed_steps(result) if step["between"]]


# One test for all cases, since each worker of xdist would record them anew.
def test_plain_loops_are_counted_rightly_or_not_at_all_and_stay_as_they_are(plain, tmp_path):
    assert list(plain) == cases_of("counts", "times", "unchanged")
    for name in plain.keys() - {"updates_by_hand"}:
        check_counts(name, plain[name])
    assert plain["updates_by_hand"]["refusal"] == ["no_optimizer", {"passes": 200}]
    check_steps_and_shapes(plain)
    check_times(plain)
    for name, unwatched in record(tmp_path, "unchanged", NO_HOOK="1").items():
        assert not unwatched["steps"] and unwatched["returned"] == plain[name]["returned"], name
        assert set(plain[name]["warnings"]) <= set(unwatched["warnings"]), name
    assert plain["compiled_model"]["returned"]["graphs"] == 1


def check_steps_and_shapes(results):
    def last(name):
        return results[name]["steps"][-1]

    assert last("accumulation")["shapes"] == "3 x [6, 32] int64"
    assert last("nodes_and_edges")["shapes"] == "1 x [30, 5] float32, [2, 50] int64"
    assert last("compiled_model")["shapes"] == last("teacher")["shapes"] == "1 x [8, 5] float32"
    assert last("compiled_step_without_a_loader")["shapes"] == ""
    assert last("wgan_with_a_loader")["samples"] == 16
    for name in ("scaler_that_skips_an_update", "optimizer_that_wraps_another", "closure_of_lbfgs"):
        assert len(results[name]["steps"]) == 6, name
    assert len(timed_steps(results["new_optimizer_for_each_phase"])) == 5
    assert {step["samples"] for step in timed_steps(results["one_model_after_another"])} == {8}


def check_times(results):
    # The seconds of each step, of its input, and of each pause.
    expected = {
        "save_after_each_epoch": ({11}, {1}, [100] * 2),
        "validation": ({11}, {1}, [122] * 2),
        "validation_in_inference_mode": ({11}, {1}, [22] * 2),
        "validation_without_any_mode": ({11}, {1}, [22] * 2),
        "validation_with_new_loaders": ({11}, {1}, [22] * 2),
        "validation_on_the_training_loader": ({11}, {1}, [55] * 2),
        "validation_of_a_copy": ({11}, {1}, [20] * 2),
        "evaluation_by_hand": ({10}, {0}, [20] * 2),
        "evaluation_by_hand_in_train_mode": ({10}, {0}, [20] * 2),
        "evaluation_of_one_batch_of_a_loader": ({10}, {0}, [11] * 2),
        "evaluation_after_each_step": ({10}, {0}, [20] * 11),
        "evaluation_within_an_accumulation": ({20}, {0}, [22] * 2),
        "teacher_that_is_also_evaluated": ({20}, {0}, [20] * 2),
        "pseudo_labels_now_and_then": ({10, 20}, {0}, []),
        "adversarial_attack": ({21}, {1}, []),
        "adversarial_attack_without_a_loader": ({20}, {0}, []),
        "pseudo_labels_for_each_batch": ({21}, {1}, []),
        "pseudo_labels_of_another_view": ({21}, {1}, []),
    }
    for name in cases_of("times"):
        steps = timed_steps(results[name])
        seconds, inputs = ({step[key] for step in steps} for key in ("seconds", "input"))
        assert (seconds, inputs, pauses(results[name])) == expected[name], name
    assert [step.get("epoch_steps") for step in results["validation"]["steps"]] == [5, *[None] * 4] * 3


@pytest.mark.trainers
def test_trainer_and_lightning_are_counted_rightly_and_their_evaluations_set_apart(trainers):
    assert list(trainers) == cases_of("trainers")
    for name, result in trainers.items():
        check_counts(name, result)
    assert pauses(trainers["trainer_with_accumulation"]) == [20] * 2
    assert pauses(trainers["trainer_with_one_step_in_an_epoch"]) == [20] * 5
    assert pauses(trainers["lightning_with_validation"]) == [22] * 2
    assert pauses(trainers["lightning_with_accumulation"]) == [30] * 3
    assert {step["seconds"] for step in timed_steps(trainers["lightning_with_validation"])} == {11}


def test_ranks_count_only_batches_of_their_own(tmp_path):
    variables = {"MEETING_FILE": str(tmp_path / "meeting"), "GLOO_SOCKET_IFNAME": "lo"}
    results = record(tmp_path, "ranks", ranks=2, **variables)
    assert list(results) == cases_of("ranks")
    for name, result in results.items():
        check_counts(name, result)


def measure(folder, script, **keys):
    project = Project(folder)
    (project / "train.py").write_text(script)
    command = {"name": "b", "command": "{python} train.py && touch next", "timed": True}
    project.configure(command | {"warmup": 2, "steps": 12} | keys)
    project.measure()
    assert not (project / "final").exists() and not (project / "next").exists()
    return project


# Rank 1 has a batch less in each epoch.
SPAWNED = """
import os, torch
from torch import distributed, nn
from torch.utils.data import DataLoader

def train(rank):
    meeting = "file://" + os.path.abspath("meeting")
    distributed.init_process_group("gloo", meeting, world_size=2, rank=rank)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 9)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loader = DataLoader(torch.randint(9, (6 * (5 - rank), 7)), batch_size=6)
    for _ in range(10_000):
        with model.join():
            for ids in loader:
                model(ids).mean().backward()
                optimizer.step()

if __name__ == "__main__":
    try:
        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
    finally:
        open("final", "w")
"""

TRAINER = """
import torch, transformers
config = transformers.GPT2Config(vocab_size=11, n_positions=16, n_embd=4, n_layer=1, n_head=1)
rows = [dict.fromkeys(("input_ids", "labels"), ids) for ids in torch.randint(11, (24, 16))]
arguments = transformers.TrainingArguments(
    "out", per_device_train_batch_size=4, gradient_accumulation_steps=2, num_train_epochs=1000, use_cpu=True,
    eval_strategy="epoch", save_strategy="no", report_to=[], dataloader_num_workers=1,
)
model = transformers.GPT2LMHeadModel(config)
trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:3])
trainer.train()
trainer.save_model("final")
"""

LIGHTNING = """
import lightning, torch
from torch.utils.data import DataLoader

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(5, 1)
    def training_step(self, batch):
        return self.layer(batch).mean()
    validation_step = training_step
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

trainer = lightning.Trainer(max_epochs=1000, accelerator="cpu", logger=False, enable_checkpointing=False)
trainer.fit(Model(), DataLoader(torch.randn(20, 5), 8), DataLoader(torch.randn(9, 5), 3))
trainer.save_checkpoint("final")
"""


def test_ranks_that_a_script_starts_itself_are_timed_also_with_uneven_batches(tmp_path):
    project = measure(tmp_path, SPAWNED, workers=2, env={"GLOO_SOCKET_IFNAME": "lo"})
    samples = project.value("samples_per_step")
    assert 10 < samples < 12  # every fifth step has 6 samples, and the others 12
    assert project.value("tokens_per_step") == pytest.approx(7 * samples, rel=1e-3)


@pytest.mark.trainers
def test_a_script_of_trainer_is_timed_and_ended_before_it_saves(tmp_path):
    project = measure(tmp_path, TRAINER)
    assert (project.value("samples_per_step"), project.value("tokens_per_step")) == (2 * 4, 2 * 4 * 16)
    assert project.value("between_epochs_time") > 0 and project.value("input_time") > 0


@pytest.mark.trainers
def test_a_script_of_lightning_is_timed_over_whole_epochs(tmp_path):
    project = measure(tmp_path, LIGHTNING)
    assert project.value("samples_per_step") == pytest.approx(20 / 3, rel=1e-3)
    assert not project.rows("summary", metric="tokens_per_step")
