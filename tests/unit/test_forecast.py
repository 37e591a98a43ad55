import csv
import statistics
from collections import defaultdict
from pathlib import Path

import pytest
from test_conclusions import findings, shown

from project import shared
from trainmark.analysis.scaling.extrapolation import Point, throughput_at
from trainmark.report.colours import series_looks
from trainmark.report.plots.scaling import charts
from trainmark.report.render import render

LINEAR = [[100, 100], [200, 200], [400, 400]]


def rows():
    return list(csv.DictReader(Path("reports/forecast.csv").read_text().splitlines()))


def test_published_series_are_forecast_from_a_quarter_of_their_size():
    series = defaultdict(list)
    for row in csv.DictReader(shared("data/scaling.csv").read_text().splitlines()):
        series[row["series"], row["scaling"]].append(Point(int(row["gpus"]), float(row["throughput"])))
    held, widths, errors, linear_errors = 0, [], [], []
    for (_, scaling), points in series.items():
        truth = max(points)
        known = sorted(point for point in points if 4 * point.workers <= truth.workers)
        value, low, high = throughput_at(truth.workers, known, is_strong=scaling == "strong")
        held += low <= truth.throughput <= high
        widths.append((high - low) / value)
        errors.append(abs(value / truth.throughput - 1))
        linear_errors.append(abs(truth.workers / known[-1].cost / truth.throughput - 1))
    print(held, statistics.median(widths), statistics.mean(errors), statistics.mean(linear_errors))
    assert len(series) == 10
    assert held == 10
    assert statistics.median(widths) < 0.35
    assert statistics.mean(errors) < statistics.mean(linear_errors)


def test_hours_and_cost_follow_from_the_throughput():
    analysis = shown("gpus: [1, 2, 4], forecast: {workers: 16, samples: 5.76e6, price: 2.5}", LINEAR)
    (row,) = rows()
    assert ",".join(list(row)[:8]) == "benchmark,cell,workers,throughput,low,high,hours,cost"
    assert [float(row[name]) for name in ("throughput", "hours", "cost")] == pytest.approx([1600, 1, 40])
    assert [float(row[name]) for name in ("low", "high")] == pytest.approx([1600 * 0.9**2, 1600])
    ranges = [float(row[name]) for name in ("hours_low", "hours_high", "cost_low", "cost_high")]
    assert ranges == pytest.approx([1, 1 / 0.9**2, 40, 40 / 0.9**2])
    files = render(analysis)
    for name in ("summary.md", "index.html"):
        assert "The hours are for 5,760,000 img." in files[Path("reports", name)]
    assert "16 workers may need several" in findings(analysis)
    assert b"stroke-dasharray" in files[Path("reports/plots/b-scaling.svg")]
    assert "1600" not in Path("reports/summary.csv").read_text()


def test_a_count_between_two_is_plotted_and_a_refusal_names_its_counts():
    analysis = shown("gpus: [1, 4, 8], forecast: {workers: [2, 16, 32]}", [[100], [400], [300]])
    assert "No forecast on 16 or 32 workers: throughput is highest" in findings(analysis)
    (section,) = analysis.sections
    speedup = next(charts(section, series_looks([section]))).panels[0]
    (line,) = (each for each in speedup.lines if each.style == "forecast")
    assert [point[:2] for point in line.points] == [(1, 1), (2, pytest.approx(2))]


def test_a_fixed_batch_follows_amdahls_law():
    points = [Point(workers, 100 / (0.1 + 0.9 / workers)) for workers in (1, 2, 4)]
    assert throughput_at(32, points, is_strong=True).value == pytest.approx(100 / (0.1 + 0.9 / 32))


@pytest.mark.parametrize("counts", [(1, 2, 4), (1, 8, 16), (2, 3, 4)])
@pytest.mark.parametrize("power", [0.5, 1])
@pytest.mark.parametrize("is_strong", [False, True])
def test_the_range_holds_a_loss_that_grows_with_each_doubling(counts, power, is_strong):
    def rate(workers):
        step = 0.1 / (workers if is_strong else 1) + 0.005 * (workers**power - 1)
        return round(60 * (1 if is_strong else workers) / step, 1)

    points = [Point(workers, rate(workers)) for workers in counts]
    for workers in (factor * counts[-1] for factor in (2, 4, 16)):
        _, low, high = throughput_at(workers, points, is_strong)
        assert rate(workers) / 3 < low < rate(workers) < high


def test_the_fast_end_keeps_the_efficiency_of_the_largest_counts_interval():
    analysis = shown("gpus: [1, 2, 4], forecast: {workers: 64}", [[100, 101], [184, 185], [322, 326]])
    (forecast,) = analysis.sections[0].forecasts
    assert forecast.high == pytest.approx(16 * forecast.largest.estimates["throughput"].high)


def test_a_breakdown_extends_the_overhead_alone():
    # The work for a sample grows at first, as when workers share a memory bus, and communication is constant.
    points = [Point(n, n / (work + 0.1), 0.1 / (work + 0.1)) for n, work in ((2, 1), (4, 1.2), (8, 1.4))]
    value, low, _ = throughput_at(32, points, is_strong=False)
    assert value == pytest.approx(32 / 1.5)
    assert low < throughput_at(32, [point._replace(overhead=None) for point in points], False).value


@pytest.mark.parametrize(
    ("keys", "rates", "reason"),
    [
        ("gpus: [1, 2], forecast: {workers: 4}", LINEAR[:2], "at least 3 worker counts"),
        ("gpus: [1, 2, 4], forecast: {workers: 65}", LINEAR, "over 16 times the 4 that were measured"),
        ("gpus: [1, 2, 4], forecast: {workers: 8}", [[100], [190], [150]], "highest at 2 workers"),
        ("gpus: [1, 2, 4], forecast: {workers: 3}", [[100], [190], [150]], "falls between 2 and 4 workers"),
    ],
)
def test_a_forecast_without_ground_is_refused(keys, rates, reason):
    assert reason in findings(shown(keys, rates))
    assert not Path("reports/forecast.csv").exists()
