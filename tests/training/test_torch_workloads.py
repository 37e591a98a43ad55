"""PyTorch's precisions and optimizers, and users' models and loaders, on one worker inside this process."""

import re
import time
from pathlib import Path

import pytest

from trainmark.schema import catalog
from trainmark.train.errors import InputError
from trainmark.train.loop import run_training

pytestmark = pytest.mark.torch

DIGITS = {"model": "mnist_mlp", "dataset": "mnist_5k"}
OWN = """\
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

def classifier():
    return nn.Sequential(nn.Linear(2, 2), nn.Softmax(-1))

class Regression(nn.Module):
    example_input_array = {"a": torch.zeros(1, 3), "b": torch.ones(1, 5, dtype=torch.long)}

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(7, 2), nn.Linear(13, 4)

    def forward(self, a, b):
        return self.head(torch.cat([a, self.words(b).flatten(1)], 1))

    def loss(self, outputs, labels):
        return ((outputs - labels) ** 2).mean() + 100

class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(1, 2, 3), nn.LazyLinear(10)

    def forward(self, x):
        return self.head(self.conv(x).view(len(x), -1))

class Probe(nn.Module):
    example_input_array = torch.zeros(1, 4)

    def __init__(self, how):
        super().__init__()
        self.how, self.body, self.head, self.spare = how, nn.Linear(4, 4), nn.Linear(4, 3), nn.Linear(9, 9)

    def forward(self, x):
        with torch.set_grad_enabled(self.how != "no_grad"):
            x = self.body(x)
        return self.head(x.detach() if self.how == "detach" else x)

def with_a_loss():
    model = nn.Sequential(nn.Linear(2, 2))
    model.loss = nn.CrossEntropyLoss()
    return model

def shapeless():
    return nn.Sequential(nn.TransformerEncoderLayer(4, 2))

def nothing():
    return None

def points(batch_size, rank, workers, count=64):
    x = torch.randn(count, 2)
    data = TensorDataset(x, (x[:, 0] > 0).long())
    return DataLoader(data, batch_size, sampler=DistributedSampler(data, workers, rank)), DataLoader(data, 50)

def unbatched(*_):
    return DataLoader(TensorDataset(torch.zeros(9, 2), torch.zeros(9)))

def once(batch_size, *_):
    return iter([(torch.ones(batch_size, 2), torch.zeros(batch_size).long())] * 3)

def ragged(batch_size, *_):
    return [(torch.ones(batch_size, n, 2), torch.zeros(batch_size, n).long()) for n in (2, 3)]
"""


@pytest.fixture
def trained(job, capsys):
    """Returns the log of a whole run."""
    Path("own.py").write_text(OWN)

    def train(**keys):
        run_training(job(framework="torch", **keys), Path(), time.time())
        return capsys.readouterr().out

    return train


def last(log, fact):
    return float(re.findall(rf"{fact} ([^\s,]+)", log)[-1])


@pytest.mark.parametrize(
    "keys",
    [
        *({"optimizer": name} for name in catalog.OPTIMIZERS),
        *({"precision": name} for name in catalog.PRECISIONS[1:]),
        {"tuning": False},
    ],
    ids=str,
)
def test_it_learns(trained, keys):
    rate = {"learning_rate": 0.1} if keys.get("optimizer") in ("sgd", "adagrad") else {}
    log = trained(**DIGITS, **keys, **rate, image_size=14, steps=150)
    assert last(log, r"Validation loss \S+ accuracy") > 0.7
    assert f"Computes in: {keys.get('precision', 'float32').removeprefix('mixed_')}" in log


@pytest.mark.parametrize("precision", catalog.PRECISIONS)
def test_the_layers_compute_in_the_precision(job, precision):
    made, seen = job(framework="torch", model="mnist_mlp", precision=precision), []
    made.learner.model.register_forward_hook(lambda *call: seen.append(str(call[-1].dtype)))
    made.stopwatch.time_steps(1)
    assert seen == [f"torch.{precision.removeprefix('mixed_')}"]


@pytest.mark.parametrize("optimizer", ["momentum", "adagrad", "adam"])
def test_the_length_of_the_warm_up_changes_no_result(trained, optimizer):
    keys = {"model": "mnist_cnn", "dataset": "mnist_5k", "optimizer": optimizer, "image_size": 8, "steps": 3}
    short, long = (re.findall(r"weights: (\w+)", trained(**keys, warmup=warmup)) for warmup in (1, 5))
    assert short == long
    assert short[0] != short[1]


def test_each_switch_is_recorded_and_can_be_turned_off(job):
    import torch

    def kernels(made):
        with torch.profiler.profile() as profiler:
            made.stopwatch.time_steps(1)
        return " ".join(event.name for event in profiler.events())

    gpt = {"framework": "torch", "model": "gpt", "model_args": {"layers": 1, "context": 4, "vocabulary": 9}}
    for switch, kernel in (("fused_attention", "flash_attention"), ("fused_optimizer", "_fused_adam")):
        for is_on in (False, True):
            made = job(**gpt, tuning={switch: is_on}, batch_size=1)
            assert (switch in made.describe().tuning, kernel in kernels(made)) == (is_on, is_on)
    for is_on in (False, True):
        made = job(framework="torch", model="mnist_cnn", tuning={"channels_last": is_on})
        is_last = made.learner.weights[2].is_contiguous(memory_format=torch.channels_last)
        assert ("channels_last" in made.describe().tuning, is_last) == (is_on, is_on)


def test_a_model_that_needs_its_channels_first_keeps_them(trained):
    log = trained(model="own.py:Viewing", dataset="mnist_5k", steps=60, learning_rate=0.1)
    assert "channels_last" not in log
    assert last(log, r"Validation loss \S+ accuracy") > 0.6


def test_a_model_keeps_its_loss_and_gets_data_in_its_shapes(trained):
    log = trained(model="own.py:Regression")
    assert "input 3 and 5" in log
    assert 100 < last(log, "Training loss") < 110


def test_the_users_loader_trains_and_validates(trained):
    own = {"model": "own.py:classifier", "dataset": "own.py:points", "dataset_args": {"count": 124}}
    log = trained(**own, epochs=5, batch_size=8, learning_rate=1)
    assert "80 steps, 620 samples" in log
    assert last(log, r"Validation loss \S+ accuracy") > 0.9
    assert "on 124 examples" in log.partition("Validation")[2]


@pytest.mark.parametrize("how", ["no_grad", "detach"])
def test_weights_that_get_no_gradient_leave_no_flops(trained, job, how):
    assert "not counted: some of its weights are frozen" in trained(
        model="own.py:Probe", model_args={"how": how}
    )
    assert job(framework="torch", model="own.py:Probe", model_args={"how": "all"}).count_flops() == 6 * 28


def test_the_loss_of_a_sequential_is_none_of_its_layers(trained):
    log = trained(model="own.py:with_a_loss", dataset="own.py:points", steps=40, learning_rate=1)
    assert last(log, r"Validation loss \S+ accuracy") > 0.9


def test_batches_of_several_shapes_have_no_flops(trained):
    log = trained(model="own.py:classifier", dataset="own.py:ragged", steps=2)
    assert "FLOPs not counted: its batches differ in shape" in log


def test_tokens_are_the_samples_times_their_length(trained):
    log = trained(model="gpt", model_args={"layers": 1, "width": 12, "context": 7, "vocabulary": 9})
    assert last(log, "Tokens:") == pytest.approx(7 * last(log, "Throughput:"), rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "own.py:nothing"}, "Return a torch.nn.Module"),
        ({"model": "own.py:shapeless"}, "example_input_array"),
        ({"model": "own.py:classifier", "dataset": "own.py:nothing"}, "cannot be called as"),
        ({"model": "own.py:classifier", "dataset": "own.py:unbatched"}, "did not start with a batch of 32"),
        ({"model": "own.py:classifier", "dataset": "own.py:once", "steps": 9}, "ran out"),
        ({"model": "own.py:classifier", "dataset": "mnist_5k"}, "does not fit the data"),
        ({"model": "mnist_cnn", "dataset": "own.py:points"}, "needs images"),
    ],
)
def test_what_does_not_fit_is_named(trained, keys, message):
    with pytest.raises(InputError, match=message):
        trained(**keys)
