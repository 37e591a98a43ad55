"""The probes with the real PyTorch, on a node whose clock and faults faulty_node/ decides."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from project import Project
from trainmark.extract.runs.probes import read_findings
from trainmark.schema import probes
from trainmark.schema.run import Run
from trainmark.system.folders import PACKAGE
from trainmark.system.network import LOOPBACK, LOOPBACK_INTERFACE

pytestmark = pytest.mark.torch

FAULTY_NODE = str(Path(__file__).with_name("faulty_node"))
TICK = 0.25


def benchmark(name, probe, faults="", **keys):
    env = {"PYTHONPATH": FAULTY_NODE, "FAULTS": faults}
    return {"name": name, "probe": probe, "seconds": 0.01, "env": env} | keys


SOUND = benchmark("sound", "node", "clock")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("probes"))
    project.configure(
        SOUND,
        benchmark("wrong", "bits+storage+allreduce", "product sum read"),
        benchmark("uneven", "matmul+bits", "clock late_product flaky_worker", workers=3, threads=2),
        {
            "name": "other_kernels",
            "probe": "bits",
            "seconds": 0.01,
            "env": {"ATEN_CPU_CAPABILITY": "default"},
        },
    )
    project.output = project.measure(passes=False)
    return project


def findings(project, name):
    return read_findings(project / project.rows("runs", benchmark=name)[0]["log"], Run("ok"))


def causes(found):
    return {probe: [each.cause for each in faults] for probe, faults in found.faults.items()}


def test_each_figure_is_its_work_over_its_time(measured):
    assert measured.statuses()["sound"] == "ok"
    expected = {
        "matmul_rate": 2 * 1024**3 / TICK / 1e12,
        "allreduce_bus_bandwidth": 16 * 2**20 / TICK / 1e9,
        "storage_write_rate": 32 / TICK,
        "storage_read_rate": 32 / TICK,
        "wrong_results": 0,
    }
    assert {name: measured.value(name, benchmark="sound") for name in expected} == pytest.approx(
        expected, 1e-5
    )
    copied = measured.value("memory_bandwidth", benchmark="sound") * 1e9 * TICK / 2
    caches = Path("/sys/devices/system/cpu").glob("cpu*/cache/index3/size")
    largest = max((1024 * int(each.read_text().strip("K\n")) for each in caches), default=0)
    assert copied == pytest.approx(min(max(2 * largest, 2**27), 2**30), 1e-5)


def test_the_storage_probe_leaves_no_file(measured):
    assert {path.name for path in measured.folder.glob("results/*/r1/*")} == {"run.json", "train.log"}


def test_one_wrong_bit_is_named_and_fails_the_run(measured):
    found = findings(measured, "wrong")
    assert {probe: [each.code for each in faults] for probe, faults in found.faults.items()} == {
        "bits": ["wrong_product"],
        "allreduce": ["wrong_sum"],
        "storage": ["wrong_bytes_read"],
    }
    assert found.digest != findings(measured, "sound").digest
    assert "storage_read_rate" not in found.values
    assert measured.statuses()["wrong"] == "invalid"
    assert "differs from what was written" in measured.output


def test_a_node_has_the_figure_of_its_worst_worker(measured):
    found = findings(measured, "uneven")
    assert found.values["matmul_rate"] == pytest.approx(2 * 1024**3 / (2 * TICK) / 1e12, 1e-5)
    assert found.where["matmul_rate"] == "on the processor of worker 1"


def test_a_worker_that_differs_from_itself_and_its_neighbours_is_named(measured):
    assert causes(findings(measured, "uneven")) == {
        "bits": [
            "the processor of worker 2 gave different bits when it repeated the same seeded work",
            "the processor of worker 2 gave other bits than the rest of its node for seeded work",
        ]
    }


def test_the_digest_ignores_threads_and_workers(measured):
    assert len(digest := findings(measured, "sound").digest) == 12
    assert findings(measured, "uneven").digest == digest


def test_the_digest_notices_other_kernels(measured):
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has only one set of kernels")
    found = findings(measured, "other_kernels")
    assert not found.faults
    assert found.digest not in ("", findings(measured, "sound").digest)


def test_a_gate_judges_every_rate(measured, tmp_path):
    project = measured.copy_to(tmp_path / "copy")
    first = (project / project.rows("runs", benchmark="sound")[0]["log"]).parent
    for repeat in (2, 3):
        shutil.copytree(first, first.with_name(f"r{repeat}"))

    def store_read_rates(*rates):
        for repeat, rate in enumerate(rates, 1):
            log = first.with_name(f"r{repeat}") / "train.log"
            log.write_text(re.sub(r"(?<=Storage reads: )\d+", str(rate), log.read_text()))

    project.configure(SOUND, repeats=3)
    store_read_rates(900, 901, 902)
    project.measure()
    old = (project / "reports/runs.csv").read_text()
    (project / "old.csv").write_text(re.sub(r",20\d\d-", ",2001-", old))
    store_read_rates(500, 501, 502)
    project.measure("baseline=old.csv", "gate=true", passes=False)
    assert project.exit_status == 1
    store_read_rates(901, 902, 903)
    project.measure("baseline=old.csv", "gate=true")


def test_a_link_is_as_fast_as_its_slowest_rail_and_direction(tmp_path):
    spec, log = tmp_path / "spec.json", tmp_path / "train.log"
    settings = {"probe": "link", "device": "cpu", "nodes": 2, "workers": 4, "seconds": 0.01}
    spec.write_text(json.dumps({"settings": settings}))
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    env = os.environ | {"PYTHONPATH": FAULTY_NODE, "FAULTS": "clock late_rail message"}
    env |= {"MASTER_ADDR": LOOPBACK, "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE}
    cores = sorted(os.sched_getaffinity(0))
    layout = {"hosts": ["a", "b"], "cores": [cores, cores], "gpus": [], "all_cores": cores}
    with log.open("a") as output:
        nodes = [
            subprocess.Popen(
                [sys.executable, PACKAGE / "train/__main__.py", "--probes", spec, "1"],
                env=env | {probes.LAYOUT: json.dumps(layout | {"node": node})},
                stdout=output,
            )
            for node in (0, 1)
        ]
        assert [node.wait() for node in nodes] == [0, 0]
    found = read_findings(log, Run("ok"))
    # A link on which a MiB takes half a second stays with that size.
    assert found.values == {"link_bus_bandwidth": pytest.approx(2 * 2**20 / (2 * TICK) / 1e9, 1e-5)}
    assert found.where == {"link_bus_bandwidth": "from b to a, slowest at worker 1"}
    assert causes(found) == {"link": ["b received other bytes than were sent"]}
