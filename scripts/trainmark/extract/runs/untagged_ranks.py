"""Finds the runs in which every worker prints a throughput, and no prefix tells their lines apart."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from trainmark.extract.runs.run import ExtractedRun
from trainmark.messages.extract import MetricProblem, of_metric
from trainmark.plan.labels import PLACEMENT
from trainmark.schema.metric import RUNNER_UNITS
from trainmark.schema.plan import PlannedCell
from trainmark.schema.status import Status
from trainmark.store import Store


def refuse_untagged_ranks(
    runs: Sequence[tuple[PlannedCell, ExtractedRun]], store: Store
) -> set[tuple[str, str]]:
    """Make a run invalid if its throughput lines multiply with the workers, and may not be totals.

    Return the benchmark and id of each such cell, whose earlier results are as doubtful.
    """
    refused = set()
    series: dict[object, dict[int, list[ExtractedRun]]] = defaultdict(lambda: defaultdict(list))
    for planned, run in runs:
        settings = planned.spec.settings
        if run.detail.status == Status.OK and run.total_is_assumed and settings.workers:
            varying = (*PLACEMENT, "gpus", *(["batch_size"] if settings.global_batch_size else []))
            others = tuple(each for each in planned.columns.items() if each[0] not in varying)
            series[planned.benchmark, others][settings.workers].append(run)
    for by_workers in series.values():
        fewest, *more = sorted(by_workers)
        few = _lines(by_workers[fewest])
        for workers in more:
            many = _lines(by_workers[workers])
            # At least half as fast as the workers, since a launcher may show the lines of some ranks only.
            if many / few - 1 >= (workers / fewest - 1) / 2:
                problem = MetricProblem.LINES_MULTIPLY(few=few, fewest=fewest, many=many, workers=workers)
                for run in by_workers[workers]:
                    refused.add((run.detail.benchmark, run.detail.cell))
                    run.refuse(of_metric("throughput", problem), store)
                    run.numbers = {name: each for name, each in run.numbers.items() if name in RUNNER_UNITS}
    return refused


def _lines(runs: list[ExtractedRun]) -> float:
    return statistics.median(run.detail.throughput_matches for run in runs)
