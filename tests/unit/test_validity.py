from pathlib import Path

import pytest

from trainmark.common.store import Spec
from trainmark.extract.validity import check_training

SOFTWARE = {"tensorflow": "2.22.0.post1", "horovod": "0.28.1", "transport": "gloo"}
SPEC = Spec("cell", {"workers": 2, "device": "cpu"}, {}, SOFTWARE, 1)
LOG = """\
[rank0]: Worker: rank 0 of 2 on cpu
[rank1]: Worker: rank 1 of 2 on cpu
[rank0]: Software: tensorflow 2.22.0, horovod 0.28.1, transport gloo
[rank1]: Software: tensorflow 2.22.0, horovod 0.28.1, transport gloo
[rank0]: Initial weights: aaaa
[rank1]: Initial weights: aaaa
[rank0]: Warm-up: 12 steps, settled
[rank0]: Epoch 1: Training loss 0.5, accuracy 0.8
[rank0]: Final weights: bbbb
[rank1]: Final weights: bbbb
"""


def check(log):
    Path("train.log").write_text(log)
    return check_training(Path("train.log"), SPEC)


def test_a_sound_run_passes():
    assert check(LOG) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("rank 1 of 2", "rank 0 of 1", "ran as rank 0 of 1 on cpu"),
        ("1 of 2 on cpu", "1 of 2 on gpu", "ran as rank 1 of 2 on gpu"),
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
