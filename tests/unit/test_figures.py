import pytest

from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.sentences import figures


@pytest.mark.parametrize(
    ("estimate", "metric", "text"),
    [
        ((12345.678, 11111.1, 13580.2), "throughput", "12,300 ± 1,200"),
        ((12.345678, 12.3, 12.391356), "throughput", "12.346 ± 0.046"),
        ((768, 0, 3156.8), "throughput", "770 [0, 3,160]"),
        ((25557032, 25557032, 25557032), "parameters", "25,557,032"),
        ((8, 8, 8), "epochs", "8"),
        ((1.1834, 0.612, 2.314), "speedup", "1.18 [0.61, 2.31]"),
        ((12.345678, None, None), "throughput", "12.35"),
    ],
)
def test_digits_stop_where_the_interval_does_and_counts_have_none(estimate, metric, text):
    assert figures.with_interval(Estimate(*estimate), metric) == text


@pytest.mark.parametrize(("ratio", "text"), [(0.906, "-9.4%"), (1.25, "+25.0%"), (0.99999, "+0.0%")])
def test_a_change_is_a_signed_percentage(ratio, text):
    assert figures.percent_change(ratio) == text
