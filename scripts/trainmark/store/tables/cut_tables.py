"""Notices a table that was cut at the end of a row, and so still reads as CSV.

runs.csv and summary.csv list the same cells in the same order, so each shows what the other has lost.
"""

import pandas as pd

from trainmark.schema.columns import CELL_KEY, MACHINE
from trainmark.schema.status import CHECK_FAILED, Status

# The last rows of every run that we have started ourselves.
_CLOSING_METRICS = {"wall_time", "cpu_memory_peak"}


def lacks_last_runs(runs: pd.DataFrame, summary: pd.DataFrame) -> bool:
    """Tell whether the summary has counted runs that would come after the last row of `runs`."""
    cells, summarized = _cells(runs), _cells(summary)
    if cells != summarized or not cells:
        return cells == summarized[: len(cells)] != summarized
    measured, figures = _last_cell(runs), _last_cell(summary)
    counts = measured["metric"][measured["status"] == Status.OK].value_counts()
    if set(figures["status"]) == {Status.PARTIAL} and set(measured["status"]) == {Status.OK}:
        return True
    return any(
        n.isdecimal() and counts.get(metric, 0) < int(n)
        for metric, n in zip(figures["metric"], figures["n"], strict=True)
        if metric in counts or metric in _CLOSING_METRICS
    )


def lacks_last_figures(summary: pd.DataFrame, runs: pd.DataFrame) -> bool:
    """Tell whether `runs` has cells or metrics that would come after the last row of the summary."""
    cells, summarized = _cells(runs), _cells(summary)
    if cells != summarized or not cells:
        return summarized == cells[: len(summarized)] != cells
    measured, figures = _last_cell(runs), _last_cell(summary)
    counts = measured["metric"].value_counts()
    in_every_run = {metric for metric in _CLOSING_METRICS if counts.get(metric) == counts.max()}
    has_all_runs = set(figures["status"]) <= {Status.OK, CHECK_FAILED}
    return has_all_runs and not in_every_run <= set(figures["metric"])


def ends_inside_a_run(runs: pd.DataFrame) -> bool:
    """Tell whether the last run of a runs.csv stops short of the metrics of the run before it."""
    good = runs[runs["status"] == Status.OK]
    if good.empty or good.index[-1] != runs.index[-1]:
        return False
    same_benchmark = good[good["benchmark"] == good["benchmark"].iloc[-1]].tail(10_000)
    metrics = same_benchmark.groupby([*_key(runs), "repeat"], sort=False)["metric"].agg(list).tolist()
    if len(metrics) < 2:
        return False
    before, last = metrics[-2:]
    return last == before[: len(last)] and "wall_time" in before[len(last) :]


def _key(table: pd.DataFrame) -> list[str]:
    return [*CELL_KEY, *([MACHINE] if MACHINE in table else [])]


def _cells(table: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(table[_key(table)].drop_duplicates().itertuples(index=False, name=None))


def _last_cell(table: pd.DataFrame) -> pd.DataFrame:
    keys = table[_key(table)]
    return table[(keys == keys.iloc[-1]).all(axis="columns")]
