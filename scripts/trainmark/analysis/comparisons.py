"""The comparisons in a report: with the baseline, and between environments."""

from collections.abc import Iterator

from trainmark.analysis.compare import compare_runs
from trainmark.analysis.sides import load_runs
from trainmark.common import labels
from trainmark.common.errors import UserError
from trainmark.common.handover import Comparison, Plan
from trainmark.common.tables import Table


def report_comparisons(plan: Plan, runs: Table) -> Iterator[Comparison]:
    if plan.baseline:
        result = Comparison(title=f"Against the baseline {plan.baseline}", metric=_main_metric(plan, runs))
        try:
            yield compare_runs(load_runs(plan.baseline), runs, result)
        except UserError as error:
            yield Comparison(title=result.title, obstacle=str(error))
    for name, entries in labels.by_benchmark(plan.entries).items():
        first, *others = dict.fromkeys(entry.columns.get("environment", "") for entry in entries)
        for other in others:
            old, new = (
                [r for r in runs if (r["benchmark"], r["environment"]) == (name, e)] for e in (first, other)
            )
            title = f"{name}: {other or 'our own environment'} against {first or 'our own environment'}"
            try:
                yield compare_runs(old, new, Comparison(title=title, metric=_main_metric(plan, old + new)))
            except UserError as error:
                yield Comparison(title=title, obstacle=str(error))


def _main_metric(plan: Plan, runs: Table) -> str:
    measured = {row["metric"] for row in runs}
    directed = [name for entry in plan.entries for name, metric in entry.metrics.items() if metric.better]
    return next((name for name in ("throughput", *directed, "wall_time") if name in measured), "throughput")
