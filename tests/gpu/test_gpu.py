"""What only a real GPU can show, for each framework that has CUDA. Leave the GPU to these tests."""

import json
import re
import statistics
import subprocess
import sys
from datetime import datetime

import pytest

from project import ROOT, Project
from trainmark.extract.runs.peaks import UnknownPeak, peak_tflops
from trainmark.schema import catalog
from trainmark.schema.settings import TrainingSettings
from trainmark.system.gpus import usable_gpus
from trainmark.system.interpreter import OURS

GPUS = usable_gpus()
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not GPUS, reason="needs a GPU")]

SMALL_GPT = {"layers": 2, "heads": 4, "width": 256, "context": 128, "vocabulary": 1024}


def nvidia_smi(fields, *options):
    return ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits", *options]


@pytest.fixture(scope="module", params=list(catalog.FRAMEWORKS))
def measured(request, tmp_path_factory):
    """One workflow for all tests, with what nvidia-smi saw of the first GPU meanwhile."""
    framework = request.param
    if not OURS.distribution(framework) or OURS.is_cpu_build(framework):
        pytest.skip(f"needs {framework} with CUDA")
    project, own = Project(tmp_path_factory.mktemp(framework)), ROOT / f"tests/gpu/in_{framework}.py"
    together = ["ddp", "fsdp"] if framework == "torch" else ["mirrored", "multi_worker"]
    project.configure(
        {"name": "modes", "model": "mnist_cnn", "mode": list(catalog.FRAMEWORKS[framework].modes)},
        {"name": "precisions", "model": "resnet20", "precision": list(catalog.PRECISIONS)},
        {"name": "lstm", "model": "lstm"},
        {"name": "gpt", "model": "gpt", "model_args": SMALL_GPT, "precision": "mixed_float16"},
        {"name": "together", "model": "mnist_cnn", "strategy": together, "gpus": min(2, len(GPUS))},
        {
            "name": "busy",
            "model": f"{own}:wide",
            "precision": "mixed_float16",
            "batch_size": 8192,
            "seconds": 8,
        },
        {"name": "too large", "model": f"{own}:deep", "batch_size": 2**18, "expect": ["oom"]},
        {"name": "own loop", "command": f"{{python}} {own}", "steps": 200},
        defaults={"framework": framework, "strategy": "single", "gpus": 1, "steps": 20, "warmup": 5},
    )
    with (project / "nvidia-smi.csv").open("w") as samples:
        command = nvidia_smi("timestamp,memory.used,power.draw", f"--id={GPUS[0].uuid}", "--loop-ms=100")
        watcher = subprocess.Popen(command, stdout=samples)
        try:
            output, _ = project.spawn(sys.executable, "-m", "trainmark", "run", "bench.yaml").communicate()
        finally:
            watcher.terminate()
            watcher.wait()
    assert (project / "reports/index.html").exists(), output
    project.framework = framework
    return project


def seen_during(project, benchmark):
    """The MiB and watts that nvidia-smi saw during its run, and the run's seconds."""
    row = project.rows("runs", benchmark=benchmark)[0]
    start, end = (datetime.fromisoformat(row[key]) for key in ("started", "ended"))
    lines = (line.split(", ") for line in (project / "nvidia-smi.csv").read_text().splitlines()[:-1])
    rows = [
        (float(mebibytes), float(watts))
        for clock, mebibytes, watts in lines
        if start <= datetime.strptime(clock, "%Y/%m/%d %H:%M:%S.%f").astimezone() <= end
    ]
    return *zip(*rows, strict=True), (end - start).total_seconds()


def test_detection_agrees_with_nvidia_smi():
    listed = subprocess.check_output(nvidia_smi("uuid,name,driver_version"), text=True).splitlines()
    assert {f"{gpu.uuid}, {gpu.model}, {gpu.driver}" for gpu in GPUS} <= set(listed)


@pytest.mark.parametrize("benchmark", ["modes", "precisions", "lstm", "gpt", "together"])
def test_built_in_training_runs_on_its_assigned_gpus(measured, benchmark):
    for row in measured.rows("runs", benchmark=benchmark):
        assert row["status"] == "ok", row["reason"]
    for row in measured.rows("runs", benchmark=benchmark, metric="gpu_allocator_peak") or pytest.fail(
        "no peak"
    ):
        used = re.findall(r"Worker \d: gpu on \S+, (\S+)", measured.log(cell=row["cell"]))
        assert sorted(used) == sorted(gpu.uuid for gpu in GPUS[: int(row["workers"])])
        assert f"gpu={GPUS[0].model}" in row["hardware"]


def test_a_command_sees_one_gpu_and_its_own(measured):
    assert f"sees 1 GPU: {GPUS[0].uuid}" in measured.log(benchmark="own loop")


def test_the_lstm_has_the_flops_that_it_has_on_a_cpu(measured):
    assert measured.value("flops_per_sample", benchmark="lstm") == 6 * 35 * 650 * (2 * 8 * 650 + 10_000)


@pytest.mark.parametrize("benchmark", ["own loop", "busy"])
def test_the_clock_waits_for_the_device(measured, benchmark):
    if (measured.framework, benchmark) == ("tensorflow", "busy"):
        pytest.skip("TensorFlow has no CUDA events to put into a model")
    (by_device,) = re.findall(r"the device took (\S+) ms a step", measured.log(benchmark=benchmark))
    assert measured.value("step_time", benchmark=benchmark) == pytest.approx(float(by_device), rel=0.1)


def test_memory_and_energy_agree_with_nvidia_smi(measured):
    def value(metric):
        return measured.value(metric, benchmark="busy")

    mebibytes, watts, seconds = seen_during(measured, "busy")
    assert value("gpu_memory_peak") == pytest.approx(max(mebibytes), rel=0.1)
    assert 1024 < value("gpu_allocator_peak") <= value("gpu_memory_peak")
    assert value("energy") == pytest.approx(statistics.mean(watts) * seconds, rel=0.2)
    while_training = statistics.median(sorted(watts)[-60:])
    assert value("energy_per_sample") * value("throughput") == pytest.approx(while_training, rel=0.2)


def test_running_out_of_memory_is_told_from_a_failure(measured):
    row = measured.rows("runs", benchmark="too large")[0]
    record = json.loads((measured / row["log"]).with_name("run.json").read_text())
    assert (record["status"], record["cpu_memory_peak"] < 2**15) == ("oom", True), record["reason"]


def test_large_matrix_products_reach_a_good_share_of_the_peak_and_no_more(measured):
    assert measured.value("flops_per_sample", benchmark="busy") == 6 * 8 * 4096**2
    try:
        peak_tflops(TrainingSettings(model="gpt", device="gpu", precision="mixed_float16"), GPUS[0].model)
    except UnknownPeak:
        assert "peak_tflops" in measured.row("summary", benchmark="busy", metric="tflops")["warnings"]
    else:
        assert 25 < measured.value("mfu", benchmark="busy") < 100
