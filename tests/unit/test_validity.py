from pathlib import Path

import pytest

from trainmark.extract.training_log import TrainingLog
from trainmark.extract.validity import check_training
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.spec import Spec

SOFTWARE = {"tensorflow": "2.22.0.post1", "horovod": "0.28.1", "transport": "gloo"}
SPEC = Spec("cell", TrainingSettings(model="mnist_cnn", workers=2, device="cpu"), {}, SOFTWARE, 1)
LOG = """\
[rank0]: Worker 0: cpu on a, CPU:0
[rank1]: Worker 1: cpu on b, CPU:0
[rank0]: Software: tensorflow 2.22.0, horovod 0.28.1, transport gloo
[rank1]: Software: tensorflow 2.22.0, horovod 0.28.1, transport gloo
[rank0]: Initial weights: aaaa on replica 0 of 2
[rank1]: Initial weights: aaaa on replica 1 of 2
[rank0]: Warm-up: 12 steps, settled
[rank0]: Training loss 0.5, accuracy 0.8, on 64 examples
[rank0]: Final weights: bbbb on replica 0 of 2
[rank1]: Final weights: bbbb on replica 1 of 2
"""


def check(log):
    Path("train.log").write_text(log)
    return check_training(TrainingLog(Path("train.log")), SPEC)


def test_a_sound_run_passes():
    assert check(LOG) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("replica 1 of 2", "replica 0 of 1", "in a world of 1 or 2"),
        ("cpu on b", "gpu on b", "worker 1 ran on gpu"),
        ("2.22.0", "2.21.0", "tensorflow 2.21.0"),
        ("transport gloo", "transport mpi", "transport mpi, and not gloo"),
        ("loss 0.5", "loss nan", "not finite"),
        ("bbbb", "not-finite", "not finite"),
        ("bbbb", "aaaa", "did not move"),
        ("[rank1]: Final weights: bbbb", "[rank1]: Final weights: cccc", "different weights"),
        ("[rank1]: Final weights: bbbb", "", "1 of 2 workers"),
    ],
)
def test_each_check_can_fail(old, new, problem):
    (found,), _ = check(LOG.replace(old, new))
    assert problem in found


def test_an_unsettled_warm_up_is_a_notice():
    problems, (notice,) = check(LOG.replace("settled", "did not settle"))
    assert not problems
    assert "did not settle" in notice
