"""Compares the rounds that two sides have had so far."""

from collections import defaultdict

import pandas as pd

from trainmark.analysis.cells import collect_cells
from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.compare.comparisons import main_metric
from trainmark.analysis.compare.runs import compare_runs
from trainmark.analysis.notices import disturbances
from trainmark.analysis.stats.intervals import LogDifference
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.plan import labels
from trainmark.schema.columns import CELL_KEY, WARNINGS_SEPARATOR
from trainmark.schema.extraction import Extraction


def runs_table(side: Extraction) -> pd.DataFrame:
    """Return a side's runs with their cells' warnings, none of which advises to renew a stored result."""
    texts = defaultdict(list)
    for notice in side.notices:
        texts[notice.benchmark, notice.cell].append(notice.text)
    for cell in collect_cells(side):
        texts[cell.benchmark, cell.id] += disturbances([*cell.counted.values()])
    keys = side.runs[CELL_KEY].itertuples(index=False, name=None)
    warnings = [WARNINGS_SEPARATOR.join(dict.fromkeys(texts[key])) for key in keys]
    return side.runs.assign(**{side.plan.warnings_column: warnings})


def judge_rounds(
    old: Extraction, new: Extraction, question: Comparison, better: str | None
) -> list[Comparison]:
    """Return a comparison for each metric that benchmarks are judged by."""
    # From both sides, since one that has stopped training has only a wall time.
    both, benchmarks = (
        pd.concat([side.runs[["benchmark", "metric"]] for side in (old, new)]),
        defaultdict(list),
    )
    for name, cells in labels.by_benchmark(new.plan.cells).items():
        benchmarks[question.metric or main_metric(cells, both[both["benchmark"] == name])].append(name)
    return [
        _judge(old, new, names, Comparison(question.title, metric, question.threshold), better)
        for metric, names in benchmarks.items()
    ]


def _judge(
    old: Extraction, new: Extraction, benchmarks: list[str], result: Comparison, better: str | None
) -> Comparison:
    """A round's two runs took turns, or followed each other, so their ratio is one sample."""
    values = [
        {(cell.benchmark, cell.id): cell.samples.get(result.metric, {}) for cell in collect_cells(side)}
        for side in (old, new)
    ]

    def paired(before: ComparedCell, after: ComparedCell) -> LogDifference | None:
        by_round = {
            name: {
                str(repeat): value for repeat, value in found[cell.benchmark, cell.id].items() if value > 0
            }
            for name, cell, found in zip(("old", "new"), (before, after), values, strict=True)
        }
        ratio = paired_ratio(by_round, "new", "old")
        return ratio.difference if ratio and ratio.n > 1 else None

    before, after = (runs[runs["benchmark"].isin(benchmarks)] for runs in map(runs_table, (old, new)))
    return compare_runs(before, after, result, better, by_axes=False, paired=paired, in_rounds=True)
