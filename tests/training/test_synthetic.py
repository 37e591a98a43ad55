"""`trainmark synthetic`, alone and under horovodrun."""

import re
import time

import pytest

from project import BIN, private_network

pytestmark = pytest.mark.tensorflow

BATCH, BATCHES = 8, 5
SMALL = f"--model mnist_mlp --batch-size {BATCH} --num-batches-per-iter {BATCHES} --num-iters 2 --no-cuda"


def check(process, workers):
    arrivals = {line: time.monotonic() for line in process.stdout}
    output = "".join(arrivals)
    assert process.wait() == 0, output
    assert f"Number of CPUs: {workers}\n" in output
    assert len(re.findall(r"Iter #\d: [\d.]+ img/sec per CPU\n", output)) == 2
    (each,) = re.findall(r"Img/sec per CPU: ([\d.]+) \+-[\d.]+\n", output)
    (total,) = re.findall(rf"Total img/sec on {workers} CPU\(s\): ([\d.]+) \+-[\d.]+\n", output)
    # By this process's clock. A wrong count of workers, batches or iterations is a factor of 2 at least.
    (start,), (end,) = (
        [at for line, at in arrivals.items() if text in line] for text in ("benchmark...", "Iter #1")
    )
    seen = BATCH * BATCHES * 2 / (end - start)
    assert (float(each), float(total)) == pytest.approx((seen, workers * seen), rel=0.3)


def test_alone(project):
    check(project.spawn(BIN / "trainmark", "synthetic", *SMALL.split()), workers=1)


def test_under_horovodrun(project, built_horovod):
    launcher = [*private_network(), BIN / "trainmark", "horovodrun", "-np", "2"]
    check(
        project.spawn(*launcher, BIN / "trainmark", "synthetic", "--fp16-allreduce", *SMALL.split()),
        workers=2,
    )


def test_an_unknown_model_gets_the_nearest_name(project):
    assert "Did you mean 'ResNet50'?" in project.trainmark("synthetic", "--model", "resnet5", passes=False)
