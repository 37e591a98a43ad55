"""Whether a printed throughput is one worker's or the total."""

from pathlib import Path

import pytest

from trainmark.extract.extraction import extract
from trainmark.extract.logs.metrics import read_metrics
from trainmark.extract.logs.totals import has_ranks
from trainmark.store import Store

PATTERN = r"pattern: '(\d+) img'"
ASKS = "`per_worker: true`, and if it is the total, `per_worker: false`"


@pytest.fixture
def read(entries):
    """The log of a command on two workers."""

    def reading(text, keys="", how="command: x, launcher: srun"):
        Path("x.log").write_text(f"{text}\n")
        (planned,) = entries(f"{how}, workers: 2, metrics: {{throughput: {{{PATTERN}, {keys}}}}}")
        return read_metrics(Path("x.log"), planned.metrics, 2, has_ranks=has_ranks(planned.spec))

    return reading


@pytest.mark.parametrize(
    ("text", "how"),
    [
        ("[rank0]: 100 img/s", "command: x, launcher: srun"),
        ("100 img/s", "command: x.py, launcher: torchrun"),
        ("100 img/s", "command: 'torchrun --nproc-per-node {workers} x.py'"),
        ("100 img/s", "command: 'cd a && deepspeed --num_gpus {workers} x.py'"),
        ("[1,0]<stdout>:100 img/s", "command: 'x {workers}'"),
        ("[Rank 0] 100 img/s", "command: 'x {workers}'"),
        ("100 img/s per_device_batch_size=32", "command: x, launcher: srun"),
        ("100 img/s per-GPU batch size: 32", "command: x, launcher: srun"),
        ("batch 32/gpu 100 img/s", "command: x, launcher: srun"),
        ("[rank1]: hello\n100 img/s", "command: 'x {workers}'"),
        ("[rank0]: batch per GPU 8, total loss 2, 100 img/s, total 5", "command: x, launcher: srun"),
    ],
)
def test_the_rate_of_one_rank_of_several_is_refused_until_a_key_says_what_it_is(read, text, how):
    reading = read(text, how=how)
    assert not reading.values
    assert ASKS in str(reading.problems[0])
    assert read(text, "per_worker: true", how).values == {"throughput": 200}
    assert read(text, "per_worker: false", how).values == {"throughput": 100}


@pytest.mark.parametrize(
    ("text", "keys", "total"),
    [
        ("100 img/s per GPU", "", 200),
        ("100 img/sec/gpu", "across_ranks: first", 200),
        ("per-device throughput: 100 img/s", "", 200),
        ("100 img", "unit: img/s per GPU", 200),
        ("[rank0]: 100 img/s per GPU\n[rank1]: 120 img/s per GPU", "", 220),
        ("[rank0]: 100 img/s per GPU\n[rank1]: 120 img/s per GPU", "across_ranks: sum", 220),
        ("[rank0]: 100 img/s\n[rank1]: 120 img/s", "per_worker: true", 220),
        ("Total throughput: 100 img/s", "", 100),
        ("100 img/s in total, 50 per GPU", "", 100),
        ("[rank0]: 100 img/s", "across_ranks: first", 100),
        ("[rank0]: 100 img", "unit: ms/step", 100),
    ],
)
def test_where_it_can_be_told_there_is_no_question(read, text, keys, total):
    reading = read(text, keys)
    assert (reading.values, reading.notices) == ({"throughput": total}, [])
    assert "GPU" not in reading.units["throughput"]


@pytest.mark.parametrize(
    ("text", "how"),
    [
        ("100 img/s", "command: 'x --gpus {workers} --deepspeed ds.json'"),
        ("[node0]: 100 img/s", "command: 'x {workers}', launcher: per_node"),
    ],
)
def test_one_process_that_drives_all_workers_prints_the_total(read, text, how):
    assert read(text, how=how).values == {"throughput": 100}


@pytest.mark.parametrize(
    ("lines", "keys", "total"),
    [(2, "", None), (2, "per_worker: true", 200), (2, "per_worker: false", 100), (1, "", 100)],
)
def test_lines_that_multiply_with_the_workers_are_no_total(plan, lines, keys, total):
    Path("1.log").write_text("100 img/s\n" * 3)
    Path("2.log").write_text("100 img/s\n" * 3 * lines)
    metrics = f"{{throughput: {{{PATTERN}, {keys}}}}}"
    one, two = extract(
        plan(f"benchmarks: [{{name: b, logs: '{{workers}}.log', metrics: {metrics}}}]"), Store()
    ).runs.to_dict("records")
    assert one["value"] == 100
    if total:
        assert (two["status"], two["value"]) == ("ok", total)
    else:
        assert (two["status"], two["metric"]) == ("invalid", "")
        assert ASKS in two["reason"]


def test_ranks_that_each_print_a_total_must_say_which_counts(read):
    reading = read("[rank0]: Total speed: 100 img/s\n[rank1]: Total speed: 110 img/s")
    assert "Add across_ranks" in str(reading.problems[0])
