import json
import sys

import pytest

# It holds for long enough that the samples of a slow start are few among all.
HOLD = f"{sys.executable} -c 'import time; held = bytes(range(256)) * 409600; time.sleep(6)'"
PATTERNS = r"""
patterns = ['Speed: (\d+\.\d+|\d+)', 'loss (\d+\.\d+|\d+)']
metrics = ['speed', 'loss']
compute_method = ['total', 'last']
"""
TASKS = {
    "good": "echo Speed: 3 Speed: 4 loss 8.5e-04 --gpus 16 --epochs 9 --kv-store local --dtype=float32",
    "holds": f"({HOLD}; true); echo Speed: 1 loss 1",
    "exits": "echo Speed: 3 loss 1; exit 3",
    "lacks": "echo Speed: 3",
}


@pytest.fixture
def drive(project):
    sections = (f"[{name}]{PATTERNS}command_to_execute = {command}\n" for name, command in TASKS.items())
    (project / "task_config_template.cfg").write_text("".join(sections))

    def run(*arguments, passes=True):
        output = project.trainmark("driver", "--task-name", *arguments, passes=passes)
        result = project / "dlbenchmark_result.json"
        return output, json.loads(result.read_text()) if result.exists() else None

    return run


def test_a_short_task_gives_the_same_result_twice(drive):
    flags = "--num-gpus 4 --epochs 1 --kvstore dist --dtype float16 --framework mx --metrics-suffix night"
    for _ in range(2):
        output, result = drive("good", *flags.split())
        assert result.pop("mx.good.cpu_memory_usage.night") > 0
        assert {k: v for k, v in result.items() if "gpu_" not in k} == {
            "mx.good.speed.night": 7,
            "mx.good.loss.night": 0.00085,
        }
    assert "\nSpeed: 3 Speed: 4 loss 8.5e-04 --gpus 4 --epochs 1 --kv-store dist --dtype=float16\n" in output


def test_the_whole_process_tree_is_measured(drive):
    assert drive("holds")[1]["holds.cpu_memory_usage"] > 50 * 1024


def test_a_failed_task_keeps_its_log_and_leaves_no_stale_result(drive, project):
    drive("good")
    output, result = drive("exits", passes=False)
    assert result is None
    assert "status 3" in output
    assert (project / "exits.log").read_text() == "Speed: 3 loss 1\n"


def test_a_pattern_that_finds_nothing_is_named_and_the_others_are_written(drive):
    output, result = drive("lacks", passes=False)
    assert result["lacks.speed"] == 3
    assert "loss: " in output
    assert "lacks.loss" not in result
