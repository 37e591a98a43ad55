"""From a config to the cells of probes."""

from dataclasses import replace

import pytest
import yaml

from trainmark.messages.errors import UserError
from trainmark.plan.build import make_plan
from trainmark.plan.identity import make_spec
from trainmark.plan.stored.lineage import kind_of
from trainmark.plan.target import Cluster, ThisMachine
from trainmark.system.gpus import Gpu
from trainmark.workloads import probe

CLUSTER = Cluster("gpu", "", "", {})


@pytest.fixture
def cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def cells(benchmark, target=None, **top):
        (path := tmp_path / "bench.yaml").write_text(
            yaml.safe_dump({"benchmarks": [{"name": "a"} | benchmark]} | top)
        )
        return make_plan(path, {}, target or ThisMachine(gpus=[])).cells

    return cells


def test_the_same_probes_make_the_same_cell(cells):
    spellings = ["memory+matmul", "MatMul + memory", "node", "bits+node", "all_reduce"]
    found = cells({"probe": spellings})
    assert [each.spec.settings.probe for each in found] == ["matmul+memory", "node", "allreduce"]
    assert list(found[0].metrics) == ["matmul_rate", "memory_bandwidth"]


def test_every_gpu_is_probed_whatever_the_defaults_say_for_training(cells, monkeypatch):
    gpus = [Gpu(f"GPU-{index}", "NVIDIA H200", "1") for index in range(4)]
    monkeypatch.setattr(probe, "usable_gpus", lambda: gpus)
    defaults = {"gpus": [1, 2], "seconds": 600, "batch_size": [8, 16], "mode": "xla"}
    (only,) = cells({"probe": "node"}, ThisMachine(gpus), defaults=defaults)
    assert (only.spec.settings.workers, only.spec.settings.seconds) == (4, 3)
    assert only.id == cells({"probe": "node", "gpus": 4}, ThisMachine(gpus))[0].id


def test_a_link_has_two_nodes_with_all_their_gpus(cells):
    node, link = cells({"probe": ["node", "link"], "workers_per_node": 8}, CLUSTER)
    assert [(each.spec.settings.nodes, each.spec.settings.workers) for each in (node, link)] == [
        (1, 8),
        (2, 16),
    ]


def test_a_probe_that_has_nothing_to_measure_is_skipped(cells):
    assert cells({"probe": "health"})[0].skip_reason.code == "health_needs_gpu"
    assert cells({"probe": "allreduce", "gpus": 1}, CLUSTER)[0].skip_reason.code == "allreduce_needs_gpus"


def test_a_cell_of_an_acceptance_is_new_and_in_no_history(cells):
    own = cells({"probe": "matmul"})[0].spec
    first, second = (make_spec(replace(own.settings, acceptance=name), {}) for name in ("a 1", "a 2"))
    assert len({own.cell, first.cell, second.cell}) == 3
    assert kind_of(first) != kind_of(own)


@pytest.mark.parametrize(
    ("benchmark", "error"),
    [
        ({"probe": "matmull"}, "Did you mean 'matmul'"),
        ({"probe": "matmul+link"}, r"Write \[node, link\]"),
        ({"probe": "link", "nodes": 3, "workers": 3}, "Give nodes: 2"),
        ({"probe": "matmul", "nodes": 2}, "measures one node"),
        ({"probe": "matmul", "batch_size": 8}, "'batch_size' has no effect beside probe"),
        ({"probe": "matmul", "model": "lstm"}, "'model' has no effect beside probe"),
        ({"probe": "node"}, "say how many GPUs a node has"),
    ],
)
def test_a_config_that_would_mislead_is_refused(cells, benchmark, error):
    with pytest.raises(UserError, match=error):
        cells(benchmark, CLUSTER)
