import random
import statistics
from pathlib import Path

import pytest

from log_samples import bar
from trainmark.extract.logs.metrics import read_metrics
from trainmark.messages.errors import UserError
from trainmark.schema.metric import Metric

WINDOWS = [1000, 1000, 1000 / 6, 1000, 1000]
BARS = f"{bar('', 10, ' 4.00s/it')}\n{bar('', 10, ' 2.00it/s')}\n"


def read(values, name="m", line="v {}", pattern=r"v (\S+)", **options):
    text = values if isinstance(values, str) else "".join(line.format(value) + "\n" for value in values)
    Path("x.log").write_text(text)
    return read_metrics(Path("x.log"), {name: Metric(pattern, **options)}, workers=1)


def test_the_harmonic_mean_is_work_over_time():
    reading = read(WINDOWS, reduce="harmonic", unit="tokens/s")
    assert (reading.values["m"], reading.notices) == (pytest.approx(500), [])


def test_a_rate_of_zero_has_no_harmonic_mean():
    assert "needs rates above 0" in str(read([0, 5], reduce="harmonic").problems[0])
    assert read([0, 5], reduce="harmonic", skip=1).values == {"m": 5}


def test_a_time_has_no_harmonic_mean(entries):
    with pytest.raises(UserError, match="harmonic is for rates"):
        entries("command: x, metrics: {t: {pattern: '(.)', unit: ms, reduce: harmonic}}")


@pytest.mark.parametrize(
    "sign",
    [{"unit": "tokens/s"}, {"name": "throughput"}, {"line": "{} tok/s", "pattern": r"(\S+) tok/s"}, {}],
    ids=["unit", "name", "pattern", "none"],
)
def test_an_average_of_uneven_rates_names_both_values_and_the_remedy(sign):
    reading = read(WINDOWS, **sign)
    assert list(reading.values.values()) == [pytest.approx(833.3, abs=0.1)]
    (notice,) = reading.notices
    assert all(part in str(notice) for part in ("833.3", "gives 500", "reduce: harmonic"))


@pytest.mark.parametrize(
    ("values", "keys", "median"),
    [
        ([100, 100000, 100], {"name": "rate"}, "100"),
        (([50] * 24 + [900]) * 4, {"name": "step_time", "unit": "ms"}, "50 ms"),
        (([50] * 24 + [900]) * 2000, {"name": "step_time", "unit": "s", "scale": 0.001}, "0.05 s"),
    ],
)
def test_a_few_values_that_carry_the_mean_are_named_with_the_median(values, keys, median):
    (notice,) = read(values, **keys).notices
    assert "A few values carry the mean" in str(notice)
    assert f"the median is {median}," in str(notice)


@pytest.mark.parametrize("name", ["throughput", "step_time"])
@pytest.mark.parametrize("count", [3, 20, 9000])
def test_ordinary_noise_raises_no_warning(name, count):
    noise = random.Random(count)
    values = [noise.gauss(100, 7) for _ in range(count)]
    reading = read(values, name)
    assert (reading.values[name], reading.notices) == (pytest.approx(statistics.fmean(values)), [])


def test_a_falling_loss_raises_no_warning():
    assert not read([9, 2, 1.1, 1, 1, 1, 1], "loss").notices


@pytest.mark.parametrize("pattern", [r"([\d.]+)it/s", r"([\d.]+)s/it"])
def test_a_pattern_that_sees_one_unit_of_a_bar_is_refused(pattern):
    reading = read(BARS, pattern=pattern)
    assert not reading.values
    assert "sees only one of it/s and s/it" in str(reading.problems[0])


@pytest.mark.parametrize(
    ("pattern", "keys", "value"),
    [
        (r"([\d.]+)(?:it/s|s/it)", {"reduce": "harmonic"}, 2 / 4.5),
        (r"([\d.]+)(?:it/s|s/it)", {"name": "step_time"}, 2.25),
        (r", +(\S+)\]", {"reduce": "harmonic", "unit": "it/s"}, 2 / 4.5),
        (r", +(\S+)\]", {"unit": "ms"}, 2250),
    ],
)
def test_a_pattern_that_sees_both_units_gets_one(pattern, keys, value):
    assert list(read(BARS, pattern=pattern, **keys).values.values()) == [pytest.approx(value)]


def test_both_units_are_refused_where_nothing_says_which_is_meant():
    assert "in s/it and in it/s" in str(read(BARS, pattern=r", +([\d.]+)").problems[0])


def test_pooled_ranks_keep_the_order_of_the_log():
    text = "[rank0]: v 1\n[rank1]: v 2\n[rank0]: v 3\n"
    assert read(text, reduce="last", across_ranks="pool").values == {"m": 3}
