import pytest

from project import private_network
from trainmark.schema import catalog

pytestmark = pytest.mark.tensorflow

# Python imports this at start-up; it acts in the workers only.
SABOTAGE = """\
import os
if "HOROVOD_RANK" in os.environ:
    import horovod.tensorflow as hvd
    real = hvd.allreduce
    hvd.allreduce = lambda tensor, op, **options: real(tensor, op=hvd.Sum, **options)
    hvd.broadcast = lambda tensor, **options: tensor
"""


@pytest.fixture
def checked(project, built_horovod):
    project.configure({"name": "untouched", "command": "touch ran"})
    return project


def test_every_strategy_conforms_in_every_mode_that_it_allows(checked):
    private_network()
    output = checked.run("conformance")
    for name, strategy in catalog.STRATEGIES.items():
        checks = 6 if not strategy.synchronous else 18 - len(strategy.refuses)
        assert (
            f"\n{name} on {'1 CPU worker' if name == 'single' else '2 CPU workers'}: ok, {checks} checks"
            in output
        )
    assert "fp16_allreduce on 2 CPU workers: ok" in output
    assert not (checked / "ran").exists()
    assert not checked.leftovers()
    checked.run()
    assert "same weights with rmsprop" in checked.page()


def test_a_sum_for_the_mean_and_a_missing_broadcast_each_fail(checked):
    (checked / "sabotage").mkdir()
    (checked / "sabotage/sitecustomize.py").write_text(SABOTAGE)
    checked.env = {"PYTHONPATH": "sabotage"}
    output = checked.run("conformance", "--config", "rerun=horovod", passes=False)
    for failing in (
        "mean of gradients: [3.] for 1.5",
        "broadcast: initial weights",
        "same weights with adam:",
    ):
        assert failing in output
    assert "sum of gradients:" not in output
    assert "conformance of horovod failed" in checked.page()
