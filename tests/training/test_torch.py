"""PyTorch through the workflow: its strategies on two workers, and scripts under torchrun."""

import json
import shutil
import sys

import pytest

from listeners import watching
from project import BIN, ROOT, Project, finish, printed, private_network

pytestmark = pytest.mark.torch

STRATEGIES = ["ddp", "fsdp"]
TWO = {"workers": 2, "steps": 4, "warmup": 0}
GPT = {"model": "gpt", "model_args": {"layers": 2, "heads": 2, "width": 16, "context": 8, "vocabulary": 50}}
OWN = """\
import torch, torch.distributed as dist
from torch import nn

def plain():
    return nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 3))

def without_reduction():
    from torch.distributed.fsdp._fully_shard import _fsdp_collectives as fsdp

    def own_share(self, output_tensor, input_tensor, **_):
        output_tensor.copy_(input_tensor.chunk(2)[dist.get_rank()])

    fsdp.DefaultReduceScatter.__call__ = own_share
    nn.parallel.DistributedDataParallel.forward = lambda self, *batch: self.module(*batch)
    return plain()

class Spare(nn.Module):
    example_input_array = torch.zeros(1, 4)

    def __init__(self):
        super().__init__()
        self.used, self.spare = nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, x):
        return self.used(x)

def uneven(batch_size, rank, workers):
    batch = torch.rand(batch_size, 4) + rank, torch.full([batch_size], rank)
    return [batch] * (4 + rank), [batch] * (1 + 2 * rank)
"""
FAILING = """\
import os, sys, time, torch
print("rate ", end="")  # torchrun tags each piece of a line that it finds
time.sleep(1)
print(10 + int(os.environ["RANK"]), "with", *sys.argv[1:])
if "huge" in sys.argv and os.environ["RANK"] == "1":
    torch.empty(2**50)
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("torch"))
    (project / "own.py").write_text(OWN)
    (project / "environment").mkdir()
    (project / "environment/python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (project / "environment/python").chmod(0o755)
    digits = {"model": "mnist_cnn", "dataset": "mnist_5k", "target": {"validation_accuracy": 0.93}}
    both = {"strategy": STRATEGIES, **TWO}
    project.configure(
        {
            "name": "digits",
            **digits,
            "image_size": 14,
            "epochs": 8,
            "workers": 2,
            "warmup": 0,
            "strategy": STRATEGIES,
        },
        {"name": "unreduced", "model": "own.py:without_reduction", **both},
        {"name": "gpt", **GPT, **both, "precision": ["float32", "mixed_float16"], "peak_tflops": 1},
        {"name": "compiled", "model": "own.py:plain", "mode": "compile", **both},
        {"name": "not compiled", **GPT, "mode": "hybrid", "steps": 1, "env": {"TORCHDYNAMO_DISABLE": "1"}},
        {"name": "lstm", "model": "lstm", "model_args": {"hidden_size": 4}, "batch_size": 2, **both},
        {"name": "norm", "model": "resnet20", "batch_size": 2, **both, "profile": "trace"},
        {"name": "spare", "model": "own.py:Spare", **both},
        {"name": "uneven", "model": "own.py:plain", "dataset": "own.py:uneven", **both},
        {"name": "killed", **GPT, **TWO, "faults": [{"kill": 1, "step": 2}]},
        {"name": "elsewhere", **GPT, **TWO, "environment": "other"},
        defaults={"device": "cpu", "framework": "torch", "timeout": "10m"},
        environments={"other": {"python": "environment/python"}},
    )
    output, _ = project.start().communicate()
    assert (project / "reports/index.html").exists(), output
    return project


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_learns_the_digits_on_disjoint_shards(trained, strategy):
    where = {"benchmark": "digits", "strategy": strategy}
    assert trained.value("validation_accuracy", **where) >= 0.93, trained.log(**where)
    assert len(set(printed(trained, "Data", **where))) == 2
    assert "on 1000 examples" in trained.log(**where)
    row = trained.row("runs", metric="throughput", **where)
    record = json.loads((trained / row["log"]).with_name("run.json").read_text())
    assert (record["start"], "transport=gloo" in row["software"], row["framework"]) == ("fork", True, "torch")
    assert record["tuning"].keys() >= {"pinning", "warm_start", "allocator"}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_without_the_reduction_a_run_is_invalid(trained, strategy):
    row = trained.rows("summary", benchmark="unreduced", strategy=strategy)[0]
    assert (row["status"], "not synchronised" in row["reason"]) == ("invalid", True), row["reason"]


def train_loss(project, **where):
    assert {row["status"] for row in project.rows("summary", **where)} == {"ok"}, project.log(**where)
    return project.value("train_loss", **where)


@pytest.mark.parametrize("name", ["gpt", "compiled", "lstm", "norm", "spare", "uneven"])
def test_both_strategies_take_the_same_steps(trained, name):
    ddp, fsdp = (train_loss(trained, benchmark=name, strategy=s, precision="float32") for s in STRATEGIES)
    assert fsdp == pytest.approx(ddp, rel=2e-3)


@pytest.mark.parametrize(
    "where",
    [
        *({"benchmark": "gpt", "strategy": name, "precision": "mixed_float16"} for name in STRATEGIES),
        {"benchmark": "elsewhere"},
    ],
    ids=str,
)
def test_half_precision_and_another_interpreter_take_the_same_steps_too(trained, where):
    reference = train_loss(trained, benchmark="gpt", strategy="ddp", precision="float32")
    assert train_loss(trained, **where) == pytest.approx(reference, rel=2e-3)


def test_validation_covers_workers_with_unlike_numbers_of_batches(trained):
    for strategy in STRATEGIES:
        assert (
            "on 128 examples" in trained.log(benchmark="uneven", strategy=strategy).partition("Validation")[2]
        )


def test_mfu_follows_from_throughput_flops_and_the_peak(trained):
    where = {"benchmark": "gpt", "strategy": "fsdp", "precision": "float32"}
    rate, flops = trained.value("throughput", **where), 6 * 8 * (2 * (12 * 16**2 + 2 * 8 * 16) + 16 * 50)
    assert trained.value("flops_per_sample", **where) == flops
    assert trained.value("tokens_per_second", **where) == pytest.approx(8 * rate, rel=1e-5)
    assert trained.value("mfu", **where) == pytest.approx(100 * flops * rate / 2 / 1e12, rel=1e-5)
    assert "MFU (%)" in trained.page()


def test_each_rank_leaves_a_trace(trained):
    traces = list(trained.folder.glob("results/*resnet20*/r1/trace/rank*/*.json"))
    assert len(traces) == 4
    assert all("aten::convolution" in trace.read_text() for trace in traces)
    assert "PyTorch profile of rank1" in trained.page()


def test_bad_endings_are_named_and_nothing_is_left(trained):
    assert "rank 1 was killed by SIGKILL" in trained.rows("runs", benchmark="killed")[0]["reason"]
    assert "compiled nothing" in trained.rows("runs", benchmark="not compiled")[0]["reason"]
    assert not trained.leftovers()


def test_a_script_under_torchrun_takes_turns_with_the_built_in_cell(project):
    shutil.copytree(ROOT / "examples", project / "examples")
    (project / "ranks.py").write_text(FAILING)
    script = {"command": "examples/torchrun_script.py --batch-size {batch_size}", "launcher": "torchrun"}
    cases = [
        {"label": "built in", "framework": "torch", "model": "mnist_mlp"},
        {"label": "mine", **script, "metrics": {"last_loss": r"loss (\S+)"}},
    ]
    rate = {"throughput": {"pattern": r"rate (\S+)", "across_ranks": "sum"}}
    ranks = {"command": "ranks.py --log {how}", "launcher": "torchrun", "params": {"how": ["fine", "huge"]}}
    project.configure(
        {"name": "both", "cases": cases, "batch_size": 8, "seconds": 0.5, "warmup": 2, "paired": True},
        {"name": "ranks", **ranks, "metrics": rate, "expect": ["oom"]},
        defaults={"device": "cpu", "workers": 2, "timeout": "5m"},
    )
    workflow = project.spawn(*private_network(), BIN / "trainmark", "run", "bench.yaml")
    with watching(workflow) as listeners:
        output = finish(workflow, passes=True)
    assert listeners.keys() == {"127.0.0.1"}, listeners
    assert any("--nproc-per-node" in command for command in listeners["127.0.0.1"])
    ratio = project.row("ratios", metric="throughput", benchmark="both")
    assert (ratio["label"], ratio["paired"]) == ("mine", "true")
    assert project.value("last_loss", label="mine") < 3
    assert "built in, 2 CPU workers" in output
    assert project.value("throughput", how="fine") == 21
    assert "[rank1]: rate 11 with --log fine" in project.log(how="fine")
    assert project.rows("runs", how="huge")[0]["status"] == "oom"
    assert not project.leftovers()
