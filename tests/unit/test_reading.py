from pathlib import Path

import pytest

from trainmark.common.metric import Metric
from trainmark.extract.metrics import read_metrics


def read(text, pattern, name="m", workers=1, **options):
    Path("x.log").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_metrics(Path("x.log"), {name: Metric(pattern=pattern, **options)}, workers)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12,480.5 img/s", 12480.5), ("-0.5", -0.5), (".5", 0.5), ("010", 10), ("4.2s,", 4.2),
        ("7e-04", 0.0007), ("5.", 5), ("(3)", 3), ("1_000", 1000), ("\x1b[32m8\x1b[0m", 8), ("\u22122", -2),
        ("95%", 95),
    ],
)  # fmt: skip
def test_numbers_are_read_as_printed(text, value):
    assert read(f"x {text}\n", r"x (\S+)").values == {"m": value}


@pytest.mark.parametrize(
    ("text", "why"),
    [("12,5", "ambiguous"), ("1.234,5", "ambiguous"), ("0,125", "ambiguous"), ("1.2.3", "ambiguous"),
     ("1:30", "several numbers"), ("n/a", "no number"), ("1.2k", "magnitude"), ("-inf", "not finite")],
)  # fmt: skip
def test_what_is_not_one_number_is_refused_with_its_line(text, why):
    reading = read(f"start\nx {text}\n", r"x (\S+)")
    assert not reading.values
    assert why in reading.problems[0]
    assert "x.log, line 2" in reading.problems[0]


@pytest.mark.parametrize(
    ("text", "pattern", "value"),
    [("acc: 7.25e-04", r"acc: (\d+\.\d+|\d+)", 0.000725), ("1,250.5 img", r"([\d.]+) img", 1250.5),
     ("d -3", r"d .*?(\d+)", -3), ("rate 123.5", r"rate.*(\d+)", 123.5)],
)  # fmt: skip
def test_a_pattern_that_stops_inside_a_number_gets_the_whole_number(text, pattern, value):
    reading = read(text, pattern)
    assert reading.values == {"m": value}
    assert "stops inside a number" in reading.notices[0]


def test_a_field_of_a_comma_separated_line_is_read_alone():
    assert read("row 3,0.25,110\n", r"row \d+,([\d.]+),").values == {"m": 0.25}


def test_a_nan_is_not_passed_over():
    assert "not finite" in read("loss 1.0\nloss nan\n", r"loss (\d+\.\d+)", reduce="last").problems[0]
    assert read("loss inf\nloss 1.0\nloss info\n", r"loss (\d+\.\d+)", reduce="last").values == {"m": 1}


@pytest.mark.parametrize(
    ("reduce", "value"),
    [("average", 4), ("last", 3), ("first", 2), ("total", 16), ("min", 1), ("max", 10), ("range", 9),
     ("median", 2.5), ("p50", 2.5), ("p90", 7.9), ("p99", 9.79), ("count", 4)],
)  # fmt: skip
def test_reductions(reduce, value):
    reading = read("v 99\nv 2\nv 10 v 1\nv 3", r"v (\S+)", reduce=reduce, skip=1)
    assert reading.values == {"m": pytest.approx(value)}


def test_scale_and_per_worker_multiply():
    assert read("v 2", r"v (\S+)", workers=4, scale=1000, per_worker=True).values == {"m": 8000}


@pytest.mark.parametrize(
    "tag", ["[1,{}]<stdout>:", "[{}]<stdout>:", "[rank{}]: ", "Mon May 1 12:00:00 2023[{}]<stdout>:"]
)
def test_ranks_are_reduced_apart(tag):
    log = "".join(f"{tag.format(rank)}took 30\n" for rank in range(4)) * 2
    assert read(log, r"^took (\S+)", reduce="total").values == {"m": 60}
    assert read(log, r"took (\S+)", name="throughput", across_ranks="sum").values == {"throughput": 120}
    assert "Add across_ranks" in read(log, r"took (\S+)", name="throughput").problems[0]


def test_a_progress_bar_counts_in_its_final_state():
    assert read(b"\xef\xbb\xbfv 1\rv 2\rv 10\r\n\xff\nv 20", r"^v (\S+)").values == {"m": 15}


@pytest.mark.parametrize(("pattern", "skip"), [(r"Speed (\S+)", 0), (r"speed: (\S+)", 5)])
def test_no_match_is_no_value_and_shows_the_nearest_line(pattern, skip):
    reading = read("hello\nspeed: 3\nbye\n", pattern, skip=skip)
    assert not reading.values
    assert all(part in reading.problems[0] for part in ("m:", pattern, "x.log", "'speed: 3'"))


def test_an_optional_metric_may_be_absent():
    reading = read("hello", r"v (\S+)", optional=True)
    assert (reading.values, reading.problems, reading.notices) == ({}, [], [])
