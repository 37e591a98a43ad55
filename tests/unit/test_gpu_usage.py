"""With a faked NVML: the hardware is lacking."""

from types import SimpleNamespace as Fields

import pynvml
import pytest

from trainmark.launch.monitors import gpu_usage
from trainmark.system.gpus import usable_gpus
from trainmark.system.processes import process_tree

OURS, THEIRS = 11, 99


@pytest.fixture
def gpus(monkeypatch):
    state = {name: Fields(mib=0, busy=0, joules=1000, users=[]) for name in ("a", "b", "other")}
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": state.get,
        "nvmlDeviceGetMemoryInfo": lambda gpu, version: Fields(used=gpu.mib * 2**20),
        "nvmlDeviceGetUtilizationRates": lambda gpu: Fields(gpu=gpu.busy),
        "nvmlDeviceGetTotalEnergyConsumption": lambda gpu: 1000 * gpu.joules,
        "nvmlDeviceGetComputeRunningProcesses": lambda gpu: [Fields(pid=pid) for pid in gpu.users],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.setattr(process_tree, "descendants", lambda: [Fields(pid=OURS)])
    return state


def test_only_the_runs_own_gpus_count_and_a_stranger_is_seen(gpus):
    usage = gpu_usage.GpuUsage(["a", "b"])
    vars(gpus["a"]).update(mib=500, busy=80, joules=1300, users=[OURS])
    vars(gpus["b"]).update(mib=700, busy=60, joules=1200, users=[OURS, THEIRS])
    vars(gpus["other"]).update(mib=9000, busy=100, joules=9000, users=[THEIRS])
    usage.sample()
    gpus["a"].users = gpus["b"].users = []
    assert usage.figures() == {"gpu_memory_peak": 700, "gpu_utilization": 70, "energy": 500}
    assert usage.shared == {"b"}


def test_a_figure_that_the_gpu_lacks_stays_empty(gpus, monkeypatch):
    def unsupported(gpu):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", unsupported)
    assert set(gpu_usage.GpuUsage(["a"]).figures().values()) == {None}


def test_without_a_driver_only_a_schedulers_grant_counts(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    assert not usable_gpus()
    assert [gpu.uuid for gpu in usable_gpus(granted=True)] == ["2", "3"]
