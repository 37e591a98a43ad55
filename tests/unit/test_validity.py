from dataclasses import replace
from pathlib import Path

import pytest

from trainmark.extract.runs.training_log import TrainingLog
from trainmark.extract.runs.validity import check_training
from trainmark.schema.settings import StrategyArgs, TrainingSettings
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


def check(log, spec=SPEC):
    Path("train.log").write_text(log)
    return check_training(TrainingLog(Path("train.log")), spec)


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
    assert problem in str(found)


def test_an_unsettled_warm_up_is_a_notice():
    problems, (notice,) = check(LOG.replace("settled", "did not settle"))
    assert not problems
    assert "did not settle" in str(notice)


def on_gpus(**keys):
    return Spec("cell", replace(SPEC.settings, device="gpu", **keys), {}, {}, 1)


@pytest.mark.parametrize("transport", ["nccl", "gloo", "mpi", "grpc", "copies"])
def test_on_gpus_any_transport_but_nccl_is_a_notice(transport):
    problems, notices = check(LOG.replace("cpu on", "gpu on").replace("gloo", transport), on_gpus())
    assert not problems
    assert [f"transport {transport}" in str(notice) for notice in notices] == [True] * (transport != "nccl")


@pytest.mark.parametrize(
    ("with_cpu", "share", "is_valid"),
    [(True, 1e-5, True), (True, 0.7, False), (True, "nan", False), (False, 0, False)],
)
def test_only_a_replica_on_the_cpu_may_differ_and_only_by_rounding(with_cpu, share, is_valid):
    log = LOG.replace("cpu on", "gpu on", 2 - with_cpu).replace("bbbb on replica 1", "cccc on replica 1")
    log += f"[rank0]: Last replica from the first: {share} of the distance moved\n"
    problems, _ = check(log, on_gpus(workers=2 - with_cpu, strategy_args=StrategyArgs(with_cpu=with_cpu)))
    assert ["different weights" in str(problem) for problem in problems] == [True] * (not is_valid)
