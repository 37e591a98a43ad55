"""TFLOP/s, MFU and energy per sample."""

import subprocess
import sys
from pathlib import Path

import pytest

from trainmark.extract.runs.run import extract_run
from trainmark.extract.runs.utilization import utilization
from trainmark.launch.pairing.timed_loop import TimedLoop
from trainmark.schema.settings import CommandSettings
from trainmark.store import Store
from trainmark.train.pacing.interval import Interval
from trainmark.train.pacing.report import Report

H100 = "NVIDIA H100 80GB HBM3"
# 100 TFLOP/s for each worker.
BUILT_IN = {"flops_per_sample": (1e12, "FLOP"), "throughput_per_worker": (100, "samples/s")}
NVML = """
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByUUID(char *uuid, long *handle) { *handle = uuid[4] - '0'; return uuid[0] != 'G'; }
int nvmlDeviceGetTotalEnergyConsumption(long handle, long *millijoules) {
    static long calls[10];
    *millijoules = 5000000000 + 1000 * handle * calls[handle]++;
    return 0;
}
"""


@pytest.mark.parametrize(
    ("gpu", "keys", "peak"),
    [
        (H100, "precision: mixed_bfloat16", 989),
        (H100, "precision: float32", 494.5),
        (H100, "tf32: false", 67),
        ("NVIDIA L40S", "precision: mixed_float16", 362),
        ("NVIDIA L4", "precision: mixed_float16", 121),
        ("Tesla V100-SXM2-16GB", "tf32: true", 15.7),
        (H100, "peak_tflops: 400", 400),
    ],
)
def test_the_peak_goes_by_card_and_precision(entries, four_gpus, gpu, keys, peak):
    (planned,) = entries(f"model: gpt, gpus: 2, {keys}")
    found = utilization(planned, BUILT_IN | {"throughput_per_worker": (10, "samples/s")}, gpu)
    assert (found.values["tflops"], found.values["mfu"]) == (10, pytest.approx(1e3 / peak))
    assert not found.notices


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        (
            "flops_per_sample: 1e12, peak_tflops: 100, metrics: {throughput: 'rate (.+)'}",
            {"flops_per_sample"},
        ),
        ("metrics: {throughput: 'rate (.+)', mfu: 'own (.+)'}", set()),
    ],
)
def test_an_mfu_over_100_percent_has_no_value(entries, keys, left):
    Path("a.log").write_text("rate 120\nown 107\n")
    found = extract_run(entries(f"logs: a.log, workers: 1, {keys}")[0], 1, Store())
    assert (found.detail.status, set(found.numbers)) == ("ok", {"throughput", *left})
    assert "over 100%" in str(found.notices[0])


@pytest.mark.parametrize(
    ("gpu", "keys"),
    [
        ("NVIDIA L40", "gpus: 1"),
        (f"{H100} MIG 1g.10gb", "gpus: 1"),
        (f"{H100}, NVIDIA L4", "gpus: 2"),
        ("Tesla T4", "gpus: 1, precision: mixed_bfloat16"),
        (H100, "gpus: 1, strategy: mirrored, strategy_args: {with_cpu: true}"),
        ("", "gpus: 0"),
    ],
)
def test_an_unknown_peak_gives_no_mfu_and_a_notice(entries, four_gpus, gpu, keys):
    found = utilization(entries(f"model: gpt, {keys}")[0], BUILT_IN, gpu)
    (notice,) = found.notices
    assert ("mfu" in found.values, found.values["tflops"], "peak_tflops" in str(notice)) == (False, 100, True)


def test_a_commands_precision_is_not_guessed(entries, four_gpus):
    (planned,) = entries("command: x, gpus: 2, flops_per_sample: 1e12")
    found = utilization(planned, {"throughput": (200, "samples/s")}, H100)
    assert found.values == {"flops_per_sample": 1e12, "tflops": 100}
    assert "989 in bfloat16" in str(found.notices[0])


def test_a_count_outranks_a_figure_that_was_meant_for_a_command(entries):
    found = utilization(entries("model: gpt, flops_per_sample: 5, peak_tflops: 200")[0], BUILT_IN, "")
    assert (found.values["mfu"], "own count of 1e+12" in str(found.notices[0])) == (50, True)


@pytest.mark.parametrize(
    ("metrics", "mfu"),
    [
        ("throughput: {pattern: 'rate (.+)', unit: images/s}", 30),
        ("throughput: {pattern: 'rate (.+)', unit: tokens/min}", 0.5),
        ("throughput: {pattern: 'rate (.+)', unit: ms/step}", None),
        ("throughput: 'rate (.+)', mfu: 'own (.+)'", 7),
    ],
)
def test_logs_get_an_mfu_from_their_rate(entries, metrics, mfu):
    Path("a.log").write_text("rate 120\nown 7\n")
    keys = "logs: a.log, workers: 4, flops_per_sample: 1e12, peak_tflops: 100"
    found = extract_run(entries(f"{keys}, metrics: {{{metrics}}}")[0], 1, Store())
    assert found.numbers.get("mfu", [None])[0] == pytest.approx(mfu)
    assert len(found.notices) == (mfu is None)


def test_neither_key_nor_a_label_makes_another_cell(entries):
    plain, told = (
        entries("command: x"),
        entries("command: x, peak_tflops: 1, cases: [{label: a, flops_per_sample: 2}]"),
    )
    assert plain[0].id == told[0].id


@pytest.mark.parametrize(
    ("gpus", "joules"), [("GPU-2,GPU-3", "[2.0, 3.0]"), ("GPU-2,MIG-3", "[]"), ("", "[]")]
)
def test_a_worker_reads_the_energy_of_its_own_gpus(gpus, joules):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libnvidia-ml.so.1"], input=NVML.encode(), check=True
    )
    script = "from trainmark.train.pacing.energy import *; print([*joules_since(read_joules()).values()])"
    command = ["env", f"LD_LIBRARY_PATH={Path.cwd()}", f"TRAINMARK_GPUS={gpus}", sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).strip() == joules


@pytest.mark.parametrize(
    ("readings", "line"),
    [
        ([{"a": 30}, {"b": 10}], "Energy: 2 J"),
        ([{"a": 30, "b": 10}, {"a": 30, "b": 10}], "Energy: 2 J"),
        ([{"a": 30}, {}], None),
    ],
)
def test_a_timed_loop_counts_each_gpu_once_and_not_its_warm_up(readings, line):
    loop = TimedLoop(CommandSettings(command="x", device="gpu", workers=2, warmup=1), 0)
    for factor in (100, 100, 1):
        loop.next_order()
        joules = [{gpu: factor * j for gpu, j in each.items()} for each in readings]
        loop.add([Report(Interval(1, 2), [2], samples=10, joules=each) for each in joules])
    found = [text for text in loop.summary() if "Energy" in text]
    assert found == ([f"trainmark.timed: {line} per sample"] if line else [])
