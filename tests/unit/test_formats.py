from pathlib import Path

import pytest

from project import shared
from trainmark.cli.extract import detect_format, explain_log
from trainmark.extract.metrics import read_metrics
from trainmark.schema.errors import UserError
from trainmark.schema.formats import load_format


@pytest.mark.parametrize(
    ("file", "name", "right"),
    [
        ("horovod-8gpu", "horovod", {"throughput": 1174.9, "world_size": 8, "throughput_per_worker": 146.86}),
        ("tf-cnn-resnet50", "tf_cnn_benchmarks", {"throughput": 917.31, "step_throughput": 918.773}),
        ("tf-cnn-nan-loss", "tf_cnn_benchmarks", {"throughput": 3041.79}),
        (
            "mxnet-cifar10",
            "mxnet",
            {"throughput": 711.295, "validation_accuracy": 0.952927, "total_training_time": 21215.988},
        ),
        (
            "mxnet-word-lm",
            "mxnet",
            {"total_training_time": 38908.21, "validation_perplexity": 80.11, "test_perplexity": 76.14},
        ),
        ("convnet-alexnet", "convnet_benchmarks", {"forward_time": 26, "forward_backward_time": 81}),
        (
            "mlperf-resnet",
            "mlperf",
            {"validation_accuracy": 0.75906, "throughput": 23538.425, "time_to_train": 1929.301},
        ),
        ("nccl-allreduce", "nccl_tests", {"bus_bandwidth": 68.4048, "peak_bus_bandwidth": 235.26}),
    ],
)
def test_real_logs_are_detected_and_read_right(file, name, right):
    log = shared(f"logs/{file}.log")
    assert detect_format(log) == name
    reading = read_metrics(log, load_format(name).metrics, 1, load_format(name).require)
    assert {metric: reading.values[metric] for metric in right} == pytest.approx(right, rel=1e-6)
    assert not reading.problems
    assert ["not finite" in notice for notice in reading.notices] == [True] * ("nan" in file)


def test_a_total_that_every_rank_prints_is_not_summed():
    Path("x.log").write_text("".join(f"[1,{rank}]<stdout>:total images/sec: 900.5\n" for rank in range(4)))
    assert "throughput: 900.5 samples/s" in explain_log(Path("x.log"), None, [], {}, 1)[0]


def test_an_mlperf_run_that_was_aborted_has_no_time():
    event = (
        ':::MLLOG {{"time_ms": {}, "event_type": "X", "key": "{}", "metadata": {{"status": "aborted"}}}}\n'
    )
    Path("x.log").write_text(event.format(1000, "run_start") + event.format(9000, "run_stop"))
    text, is_complete = explain_log(Path("x.log"), None, [], {}, 0)
    assert not is_complete
    assert "require:" in text


@pytest.mark.parametrize(
    "epoch",
    [
        "8/8 [======] - {s}s {step}/step - loss: {loss} - accuracy: 0.5000 - val_loss: 0.7000",
        "8/8 - {s}s - loss: {loss} - acc: 0.5000 - val_loss: 0.7000 - {s}s/epoch - {step}/step",
    ],
)
def test_keras_2_counts_epochs_and_not_evaluation(epoch):
    ends = [
        epoch.format(s=9, step="1s", loss=2),
        epoch.format(s=4, step="500ms", loss=1),
        epoch.format(s=1, step="9ms", loss=5),
    ]
    Path("x.log").write_text(f"Epoch 1/2\n{ends[0]}\nEpoch 2/2\n{ends[1]}\n{ends[2]}\n")
    values = read_metrics(Path("x.log"), load_format(detect_format(Path("x.log"))).metrics, 1).values
    assert [values[name] for name in ("total_training_time", "step_time", "train_loss")] == [13, 750, 1]


def test_own_patterns_are_shown_with_their_lines():
    Path("x.log").write_text("hello\n[rank1]: loss=3\n")
    text, _ = explain_log(Path("x.log"), None, [r"loss=(\S+)", r"mine=loss=(\d)"], {}, 3)
    assert text.count("line 2, rank 1: loss=3") == 2
    assert "mine: 3" in text
    with pytest.raises(UserError, match="none of the formats"):
        detect_format(Path("x.log"))


BAR = "{}/10 ━━━━━━━━━━━━━━━━━━━━ {}s 1s/step - loss: {}"
STATES = BAR.format(" 1", 90, 2), BAR.format(10, 0, 1), BAR.format(10, 12, 0.9)


@pytest.mark.parametrize(
    "epoch",
    ["\r{}\b\b\b\r{}\nEpoch 1: saving model\n\b\b\b\r{}\n", "\n{}\n{}\n{}\n"],
    ids=["interrupted", "not redrawn"],
)
def test_keras_3_estimates_are_no_epoch_times(epoch):
    Path("x.log").write_text(("Epoch 1/2\n" + epoch.format(*STATES)) * 2, newline="")
    values = read_metrics(Path("x.log"), load_format("keras").metrics, 1).values
    assert (values["total_training_time"], values["train_loss"]) == (24, 0.9)


def test_the_start_of_a_pattern_is_not_taken_for_a_name():
    Path("x.log").write_text("step 100 acc= 0.5")
    assert explain_log(Path("x.log"), None, [r"acc=\s*([\d.]+)"], {}, 0)[0].startswith("pattern1: 0.5")
