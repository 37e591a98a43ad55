"""The probe `health`, with a faked NVML: the hardware is lacking."""

import subprocess
from types import SimpleNamespace as Fields

import pynvml
import pytest

from trainmark.extract.runs.floors import expected_figures
from trainmark.extract.runs.probes import read_findings
from trainmark.launch.launchers import launch_for
from trainmark.launch.monitors.gpu_faults import FaultFinder
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import Slot
from trainmark.schema import probes
from trainmark.schema.run import Run
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.spec import Spec

H100 = "NVIDIA H100 80GB HBM3"
SOUND = {
    "name": H100, "busy": 99, "errors": 0, "rows": (2, 0, 0, 0), "watts": 700, "lanes": 16, "nvlinks": 18,
    "is_lost": False, "chip_to_chip": 0,
}  # fmt: skip


@pytest.fixture
def gpus(monkeypatch):
    state = {f"GPU-{index}": Fields(**SOUND) for index in range(8)}

    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    def errors(gpu, kind, counter):
        if gpu.is_lost:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return gpu.errors

    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: len(state),
        "nvmlDeviceGetHandleByUUID": state.get,
        "nvmlDeviceGetName": lambda gpu: gpu.name,
        "nvmlDeviceGetUtilizationRates": lambda gpu: Fields(gpu=gpu.busy),
        "nvmlDeviceGetTotalEccErrors": errors,
        "nvmlDeviceGetRemappedRows": lambda gpu: gpu.rows,
        "nvmlDeviceGetRetiredPagesPendingStatus": unsupported,
        "nvmlDeviceGetPowerManagementLimit": lambda gpu: 1000 * gpu.watts,
        "nvmlDeviceGetPowerManagementDefaultLimit": lambda gpu: 700_000,
        "nvmlDeviceGetCurrPcieLinkWidth": lambda gpu: gpu.lanes,
        "nvmlDeviceGetMaxPcieLinkWidth": lambda gpu: 16,
        "nvmlDeviceGetC2cModeInfoV": lambda gpu: Fields(isC2cEnabled=gpu.chip_to_chip),
        "nvmlDeviceGetNvLinkState": lambda gpu, link: int(link < gpu.nvlinks) if link < 18 else unsupported(),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    return state


@pytest.fixture
def read(tmp_path):
    def read(uuids, **record):
        finder = FaultFinder(list(uuids))
        lines = [*finder.first_lines(), *(line for _ in range(5) for line in finder.new_lines())]
        assert len(lines) == len(set(lines))
        (log := tmp_path / "train.log").write_text("".join(f"[node0]: {line}\n" for line in lines))
        found = read_findings(log, Run("ok", **record))
        return found.values, [fault.cause for fault in found.faults.get("health", [])]

    return read


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"errors": 2}, "GPU 3 (GPU-3) has had 2 memory errors that ECC could not correct"),
        ({"rows": (0, 1, 1, 0)}, "GPU 3 (GPU-3) has faulty memory that stays in use until it is reset"),
        ({"rows": (0, 9, 0, 1)}, "GPU 3 (GPU-3) has faulty memory that it could not remap"),
        ({"watts": 500}, "GPU 3 (GPU-3) is limited to 500 W, below its default of 700 W"),
        ({"watts": 750}, None),
        ({"lanes": 8}, "the PCIe link of GPU 3 (GPU-3) has 8 of its 16 lanes"),
        ({"lanes": 8, "busy": 0}, None),
        ({"lanes": 1, "chip_to_chip": 1}, None),
        ({"nvlinks": 16}, "GPU 3 (GPU-3) has 16 of its 18 NVLinks up"),
        ({"is_lost": True}, "NVML cannot read GPU 3 (GPU-3): GPU is lost"),
    ],
)
def test_the_one_sick_gpu_of_eight_is_named_with_its_cause(gpus, read, change, cause):
    vars(gpus["GPU-3"]).update(change)
    assert read(gpus) == ({"gpu_count": 8}, [cause] if cause else [])


@pytest.mark.parametrize(
    ("name", "nvlinks", "faults"),
    [(H100, [0] * 8, 8), (H100, [0], 0), (H100, [0, 18], 1), ("NVIDIA H100 PCIe", [12, 12, 0], 0)],
)
def test_nvlinks_are_missed_only_where_there_should_be_some(gpus, read, name, nvlinks, faults):
    for gpu, count in zip(gpus.values(), nvlinks, strict=False):
        gpu.name, gpu.nvlinks = name, count
    assert len(read(list(gpus)[: len(nvlinks)])[1]) == faults


def test_what_voids_a_run_is_a_fault_too(gpus, read):
    assert read(gpus, throttled_gpus=["GPU-1 on n2 by heat"], corrupted_gpus=["GPU-2 on n2"])[1] == [
        "a GPU was slowed down under load: GPU-1 on n2 by heat",
        "GPU-2 on n2 had memory errors during the probes that ECC could not correct",
    ]


def test_a_driver_that_does_not_answer_is_no_health(gpus, read, monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    assert read(gpus) == ({}, ["NVML cannot read any GPU: Driver Not Loaded"])


def test_a_floor_needs_the_exact_card():
    floors = {name: each.floor for name, each in expected_figures(H100, 8).items()}
    assert floors == pytest.approx(
        {"matmul_rate": 477, "memory_bandwidth": 2010, "allreduce_bus_bandwidth": 322}
    )
    assert "allreduce_bus_bandwidth" not in expected_figures(H100, 4)
    assert expected_figures("NVIDIA L40S", 8) == {"matmul_rate": (362, 90.5)}
    assert not any(expected_figures(name, 8) for name in ("", "NVIDIA L40", f"{H100} MIG 1g.10gb"))


def test_the_launcher_starts_a_reader_that_prints_at_once_and_ends_with_the_worker():
    settings = ProbeSettings(probe="health", device="gpu")
    context = NodeContext(Spec("cell", settings, {}, {}, 1), 1, [Slot([0], ["GPU-that-is-not-there"])], [0])
    with launch_for(context) as launch:
        worker, reader = launch.processes
    assert (worker.is_server, reader.is_server) == (False, True)
    with subprocess.Popen(reader.arguments, stdout=subprocess.PIPE, text=True) as process:
        fault = next(filter(None, map(probes.FAULT.parse, process.stdout)))
        process.terminate()
    assert fault["code"] == "gpu_does_not_answer"
