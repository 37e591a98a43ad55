"""`trainmark synthetic`, alone and under horovodrun."""

import re

import pytest

from project import BIN, finish, private_network

pytestmark = pytest.mark.tensorflow

SMALL = (
    "--model mnist_mlp --batch-size 1 --num-warmup-batches 1 --num-batches-per-iter 1 --num-iters 2 --no-cuda"
)


def check(output, workers):
    assert f"Number of CPUs: {workers}\n" in output
    assert len(re.findall(r"Iter #\d: [\d.]+ img/sec per CPU\n", output)) == 2
    (each,) = re.findall(r"Img/sec per CPU: ([\d.]+) \+-[\d.]+\n", output)
    (total,) = re.findall(rf"Total img/sec on {workers} CPU\(s\): ([\d.]+) \+-[\d.]+\n", output)
    assert float(total) == pytest.approx(workers * float(each), abs=0.2)


def test_alone(project):
    check(project.trainmark("synthetic", *SMALL.split()), workers=1)


def test_under_horovodrun(project, built_horovod):
    launcher = [*private_network(), BIN / "trainmark", "horovodrun", "-np", "2"]
    command = [BIN / "trainmark", "synthetic", "--fp16-allreduce", *SMALL.split()]
    check(finish(project.spawn(*launcher, *command), passes=True), workers=2)


def test_an_unknown_model_gets_the_nearest_name(project):
    assert "Did you mean 'ResNet50'?" in project.trainmark("synthetic", "--model", "resnet5", passes=False)
