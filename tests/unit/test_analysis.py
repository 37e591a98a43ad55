import csv
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from trainmark.analysis import analyse as stages
from trainmark.analysis.stats.intervals import mean_interval, outliers, ratio_interval
from trainmark.extract.extraction import extract
from trainmark.schema.files import log_path
from trainmark.schema.run import Run
from trainmark.store import Store
from trainmark.store.tables.frames import write_tables


def test_the_mean_has_students_interval():
    assert mean_interval([10, 12, 14]) == pytest.approx((12, 12 - 4.96828, 12 + 4.96828), abs=1e-4)
    assert (mean_interval([1, 3]).low, mean_interval([1, 3], signed=True).low) == pytest.approx((0, -10.7062))
    assert mean_interval([10]) == (10, None, None)


def test_a_ratio_has_welchs_interval_on_logarithms():
    fast, slow = [350, 362, 371, 340], [98, 100, 103]
    reference = stats.ttest_ind(np.log(fast), np.log(slow), equal_var=False).confidence_interval()
    expected = (np.mean(fast) / np.mean(slow), math.exp(reference.low), math.exp(reference.high))
    assert ratio_interval(fast, slow) == pytest.approx(expected)
    assert ratio_interval([4], [1, 3]) == (2, None, None)
    assert ratio_interval([4, 4], [2, 2]) == (2, 2, 2)


def test_only_a_value_far_from_the_others_is_an_outlier():
    assert outliers([100, 101, 99, 60, 100]) == [3]
    assert outliers([100, 100, 100, 101]) == []


@pytest.fixture
def analyse(plan):
    """Stores a throughput, and changes to the record, for each repeat of each worker count."""

    def run(results, keys=""):
        config = (
            f"benchmarks: [{{name: NA, command: 'x {{workers}} {{batch_size}}',"
            f" workers: {list(results)}, {keys} repeats: {len(next(iter(results.values())))},"
            f" metrics: {{throughput: 'rate (.+)'}}}}]"
        )
        planned = plan(config)
        for entry, repeats in zip(planned.cells, results.values(), strict=True):
            for repeat, result in enumerate(repeats, start=1):
                rate, changes = result if isinstance(result, tuple) else (result, {})
                record = {
                    "status": "ok",
                    "hardware": planned.hardware,
                    "inherited_env": planned.inherited_env,
                }
                Store().write_run(entry.id, repeat, Run(started=str(repeat), **record | changes))
                log_path(entry.id, repeat).write_text(f"rate {rate}")
        analysis = stages.analyse(extract(plan(config), Store()))
        write_tables(Store(), analysis.tables)
        rows = csv.DictReader(Path("reports/summary.csv").read_text().splitlines())
        notices = " ".join(map(str, analysis.sections[0].notices))
        return {(int(row["workers"]), row["metric"]): row for row in rows}, notices

    return run


@pytest.mark.parametrize("keys", ["", "global_batch_size: 64,"])
def test_100_on_one_worker_and_360_on_four_is_90_percent(analyse, keys):
    rows, notices = analyse({1: [100], 4: [360]}, keys)
    assert (rows[4, "speedup"]["value"], rows[4, "scaling_efficiency"]["value"]) == ("3.6", "90")
    assert (rows[4, "speedup"]["ci_low"], rows[4, "speedup"]["n"], rows[4, "speedup"]["benchmark"]) == (
        "",
        "1",
        "NA",
    )
    assert not notices


def test_the_baseline_is_the_fewest_workers_with_a_number(analyse):
    rows, _ = analyse({1: [(1, {"status": "failed"})], 2: [200], 8: [600]})
    assert (rows[8, "speedup"]["value"], rows[8, "scaling_efficiency"]["value"]) == ("3", "75")
    assert (rows[1, ""]["status"], rows[1, ""]["value"]) == ("failed", "")


def test_an_oversubscribed_cell_is_left_out_of_scaling(analyse):
    rows, notices = analyse({1: [100], 2: [190], 4: [(200, {"oversubscribed": True})]})
    assert rows[4, "throughput"]["value"] == "200"
    assert (2, "speedup") in rows
    assert (4, "speedup") not in rows
    assert "Oversubscribed" in notices


def test_only_ok_repeats_count(analyse):
    rows, _ = analyse({1: [100, (5, {"status": "timeout", "reason": "slow"}), 110]})
    row = rows[1, "throughput"]
    assert (row["status"], row["n"], row["value"]) == ("partial", "2", "105")
    assert "repeat 2 is timeout: slow" in row["reason"]


def test_only_repeats_on_the_newest_hardware_count(analyse):
    rows, notices = analyse({1: [(50, {"hardware": {"cpu": "old"}}), 100, 102]})
    assert (rows[1, "throughput"]["n"], rows[1, "throughput"]["value"]) == ("2", "101")
    assert "2 of 3 repeats" in notices


def test_there_is_no_speedup_across_hardware(analyse):
    rows, notices = analyse({1: [(50, {"hardware": {"cpu": "old"}})], 2: [200]})
    assert (2, "speedup") not in rows
    assert "baseline ran on other hardware" in notices


def test_a_ratio_across_invocations_is_flagged(analyse):
    rows, notices = analyse({1: [(100, {"invocation": "earlier"})], 2: [200]})
    assert rows[2, "speedup"]["value"] == "2"
    assert "not measured together" in notices


def test_an_outlier_is_flagged_and_kept(analyse):
    rows, notices = analyse({1: [100, 100, 100, 20]})
    assert rows[1, "throughput"]["value"] == "80"
    assert "Repeat 4 is an outlier" in notices
