"""TensorFlow and PyTorch train the same models on the same batches."""

import gc
from pathlib import Path

import numpy as np
import pytest

pytestmark = [pytest.mark.tensorflow, pytest.mark.torch]

SMALL_GPT = {"layers": 2, "heads": 2, "width": 16, "context": 12}
SMALL_LSTM = {"hidden_size": 12, "dropout": 0}
TEXT = {"dataset": "ptb", "data_path": "text", "batch_size": 3}
DIGITS = {"dataset": "mnist_5k", "batch_size": 8}


@pytest.fixture
def twins(job, monkeypatch):
    """Makes a job in each framework, with the same weights and no dropout."""
    import keras
    import torch

    in_order_of_making, add_weight = [], keras.Layer.add_weight

    def add_and_note(layer, *arguments, **keywords):
        in_order_of_making.append(add_weight(layer, *arguments, **keywords))
        return in_order_of_making[-1]

    monkeypatch.setattr(keras.Layer, "add_weight", add_and_note)
    random = np.random.default_rng(0)
    Path("text").mkdir()
    for split in ("train", "valid", "test"):
        sentences = (random.integers(30, size=random.integers(1, 11)) for _ in range(61))
        Path(f"text/ptb.{split}.txt").write_text("".join(f"{' '.join(map(str, s))}\n" for s in sentences))

    def make(**keys):
        first, second = job(mode="imperative", **keys), job(framework="torch", **keys)
        given = [weight for weight in in_order_of_making if weight.trainable]
        for source, weight in zip(given, second.learner.weights, strict=True):
            values = source.numpy()
            if source.name.endswith("kernel"):
                values = values.transpose(3, 2, 0, 1) if values.ndim == 4 else values.T
            assert values.shape == weight.shape
            with torch.no_grad():
                weight.copy_(torch.tensor(values))
        for layer in first.learner.model.layers:
            layer.rate = 0
        for layer in second.learner.model.modules():
            layer.p = 0
        return first, second

    yield make
    in_order_of_making.clear()
    gc.collect()


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "mnist_cnn", **DIGITS},
        {"model": "mnist_mlp", **DIGITS, "image_size": 19},
        {"model": "resnet20", **DIGITS, "learning_rate": 0.01},
        {"model": "lstm", "model_args": SMALL_LSTM, **TEXT, "dataset_args": {"sequence_length": 4}},
        {"model": "lstm", "model_args": SMALL_LSTM | {"tied_weights": True}, **TEXT},
        {"model": "gpt", "model_args": SMALL_GPT, **TEXT},
        {"model": "gpt", "model_args": SMALL_GPT, **TEXT, "dataset_args": {"buckets": [4, 12]}},
        {"model": "gpt", "model_args": SMALL_GPT | {"vocabulary": 50}},
        *({"model": "mnist_mlp", **DIGITS, "optimizer": name} for name in ("momentum", "adagrad")),
    ],
    ids=str,
)
def test_five_steps_give_the_same_losses(twins, keys):
    jobs = twins(**{"optimizer": "sgd", "learning_rate": 0.1} | keys)
    first, second = ([made.stopwatch.time_steps(1) for _ in range(5)] for made in jobs)
    assert [step.loss for step in second] == pytest.approx([step.loss for step in first], rel=1e-3)
    assert [step.labels for step in second] == [step.labels for step in first]
    assert np.ptp([step.loss for step in first]) > 0.003 * first[0].loss
    if keys["model"] != "resnet20" and "dataset" in keys:  # PyTorch's moving variance has Bessel's correction
        first, second = (made.evaluate("validation") for made in jobs)
        assert (second.loss, second.labels) == (pytest.approx(first.loss, rel=1e-3), first.labels)
        assert second.accuracy == pytest.approx(first.accuracy, abs=0.01)


def test_the_batches_are_the_same_beyond_the_first_epoch(twins):
    jobs = twins(model="gpt", model_args=SMALL_GPT, **TEXT, dataset_args={"buckets": [4, 12]})
    steps = jobs[0].steps_per_epoch
    streams = (iter(made.feed.training()) for made in jobs)
    first, second = ([np.asarray(next(stream)[0]).tolist() for _ in range(3 * steps)] for stream in streams)
    assert first == second
    assert first[:steps] != first[steps : 2 * steps]


@pytest.mark.parametrize(
    ("model", "parameters", "flops"),
    [
        ("mnist_cnn", 1_199_882, 6 * (26**2 * 32 * 9 + 24**2 * 64 * 288 + 9216 * 128 + 1280)),
        ("mnist_mlp", 669_706, 6 * 668_672),
        ("resnet20", 274_042, 6 * 40_813_184),
        ("alexnet", 61_100_840, 6 * 714_188_480),
        ("overfeat", 145_920_872, 6 * 2_801_403_904),
        ("vgg_a", 132_863_336, 6 * 7_609_090_048),
        ("googlenet", 6_998_552, 6 * 1_582_671_872),
        ("ResNet50", 25_636_712, 6 * 3_857_973_248),
        ("lstm", 19_775_200, 6 * 35 * 650 * (2 * 8 * 650 + 10_000)),
        ("gpt", 124_439_808, 874.9e9),
    ],
)
def test_every_model_has_the_same_size_arithmetic_and_output(twins, model, parameters, flops):
    import torch

    first, second = twins(model=model, batch_size=1, optimizer="sgd")
    assert first.describe().parameters == second.describe().parameters == parameters
    assert first.count_flops() == second.count_flops() == pytest.approx(flops, rel=0.01)
    # The small GPT above is compared over its whole context.
    part = np.s_[:, :64] if model == "gpt" else np.s_[:]
    with torch.no_grad():
        theirs = second.learner.model.eval()(second.learner.first_batch[0][part]).numpy()
    ours = first.learner.model(first.learner.first_batch[0][part], training=False).numpy()
    assert np.abs(theirs - ours).max() < 1e-3 * np.abs(ours).max()


OWN = """\
def in_keras(frozen=False, opaque=False):
    import keras, tensorflow as tf
    layers = keras.layers
    x = layers.Conv2D(4, 3)(images := keras.Input((8, 8, 2)))
    x = layers.Conv2DTranspose(4, 2, 2, trainable=not frozen)(layers.DepthwiseConv2D(3)(x))
    x = layers.GRU(6, return_sequences=True)(layers.Reshape((64, 4))(x))
    x = layers.MultiHeadAttention(2, 3)(x, x)
    if opaque:
        x = layers.Lambda(tf.function(lambda x: x @ tf.eye(6)), output_shape=(64, 6))(x)
    return keras.Model(images, layers.Dense(5)(x))

def in_torch(frozen=False, opaque=False):
    import torch
    from torch import nn

    class Net(nn.Module):
        example_input_array = torch.zeros(1, 2, 8, 8)

        def __init__(self):
            super().__init__()
            up = nn.ConvTranspose2d(4, 4, 2, 2).requires_grad_(not frozen)
            self.convs = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Conv2d(4, 4, 3, groups=4), up)
            self.gru, self.head = nn.GRU(4, 6, batch_first=True), nn.Linear(6, 5)
            self.attention = nn.MultiheadAttention(6, 2, batch_first=True)

        def forward(self, x):
            x = self.gru(self.convs(x).flatten(2).transpose(1, 2))[0]
            if opaque and x.sum() > 1e9:
                x = -x
            return self.head(self.attention(x, x, x, need_weights=False)[0])

    return Net()
"""


@pytest.mark.parametrize(("framework", "function"), [("tensorflow", "in_keras"), ("torch", "in_torch")])
def test_a_users_model_is_counted_or_the_reason_is_given(job, framework, function):
    from trainmark.train.backends.shared.flops import Uncountable

    def flops(**model_args):
        return job(framework=framework, model=f"own.py:{function}", model_args=model_args).count_flops()

    Path("own.py").write_text(OWN)
    convolutions = 36 * 4 * 18 + 16 * 4 * 9 + 16 * 4 * 16
    assert flops() == 6 * (convolutions + 64 * (3 * 6 * 10 + 4 * 36 + 2 * 64 * 6 + 30))
    with pytest.raises(Uncountable, match="frozen"):
        flops(frozen=True)
    with pytest.raises(Uncountable, match=r"calls a tf\.function|does not run on shapes alone"):
        flops(opaque=True)
