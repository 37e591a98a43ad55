"""The probes on this machine's GPUs, which must be sound."""

import pytest

from project import Project
from trainmark.extract.runs.floors import expected_figures
from trainmark.extract.runs.probes import read_findings
from trainmark.schema.run import Run
from trainmark.system.gpus import usable_gpus
from trainmark.system.interpreter import OURS

GPUS = usable_gpus()
HAS_CUDA = GPUS and OURS.distribution("torch") and not OURS.is_cpu_build("torch")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_CUDA, reason="needs a GPU and PyTorch")]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("probes"))
    project.configure(
        {"name": "node", "probe": "node", "repeats": 2},
        {"name": "one", "probe": "bits+health", "gpus": 1},
        defaults={"device": "gpu"},
    )
    print(project.trainmark("run", "bench.yaml"))
    return project


def test_every_gpu_is_probed_and_healthy(measured):
    assert measured.statuses() == {"node": "ok", "one": "ok"}
    assert measured.value("gpu_count", benchmark="node") >= 1
    log = measured.log(benchmark="node")
    assert all(f"Samples of matmul_rate on GPU {index} ({gpu.uuid})" in log for index, gpu in enumerate(GPUS))
    assert bool(measured.rows("summary", metric="allreduce_bus_bandwidth")) == (len(GPUS) > 1)


def test_the_figures_lie_between_the_floor_and_what_is_possible(measured):
    if not (expected := expected_figures(GPUS[0].model, len(GPUS))):
        pytest.skip(f"no figures are known for {GPUS[0].model}")
    for metric, each in expected.items():
        assert each.floor < measured.value(metric, benchmark="node") < 1.15 * each.figure, metric


def test_the_digest_is_the_same_in_every_run(measured):
    logs = {row["log"] for row in measured.rows("runs")}
    digests = [read_findings(measured / log, Run("ok")).digest for log in logs]
    assert len(digests) == 3
    assert all(digests)
    assert len(set(digests)) == 1
