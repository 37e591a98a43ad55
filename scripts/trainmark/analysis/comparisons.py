"""The comparisons in a report: with the baseline, and between environments."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from trainmark.analysis.compare import NoMatch, SameRuns, compare_runs
from trainmark.analysis.compared_cells import load_runs
from trainmark.schema import labels
from trainmark.schema.errors import UserError
from trainmark.schema.handover import Comparison, Entry, Plan
from trainmark.schema.units import direction
from trainmark.store.tables import Table


def report_comparisons(plan: Plan, runs: Table) -> Iterator[Comparison]:
    if plan.baseline:
        yield from _with_baseline(plan, plan.baseline, runs)
    for name, entries in labels.by_benchmark(plan.entries).items():
        first, *others = dict.fromkeys(entry.columns.get("environment", "") for entry in entries)
        for other in others:
            old, new = (
                [r for r in runs if (r["benchmark"], r["environment"]) == (name, e)] for e in (first, other)
            )
            title = f"{name}: {other or 'our own environment'} against {first or 'our own environment'}"
            result = Comparison(title=title, metric=_main_metric(entries, old + new))
            try:
                yield compare_runs(old, new, result, by_axes=False)
            except UserError as error:
                # Cells that could not run here, or that have no twin, were never a comparison.
                has_numbers = any(row["status"] == "ok" for row in old + new)
                is_lost = has_numbers and not isinstance(error, NoMatch)
                yield Comparison(title=title, obstacle=str(error), blocks_gate=is_lost)


def _with_baseline(plan: Plan, baseline: Path, runs: Table) -> Iterator[Comparison]:
    """One comparison for each metric that benchmarks are there for."""
    title = f"Against the baseline {baseline}"
    try:
        old_runs = load_runs(baseline)
    except UserError as error:
        yield Comparison(title=title, obstacle=str(error), blocks_gate=True)
        return
    benchmarks, rows = defaultdict(set), defaultdict(list)
    for row in old_runs + runs:
        rows[row["benchmark"]].append(row)
    for name, entries in labels.by_benchmark(plan.entries).items():
        benchmarks[_main_metric(entries, rows[name])].add(name)
    planned = {entry.benchmark for entry in plan.entries}
    found = []
    for metric, names in benchmarks.items():
        # An old benchmark that the config does not name may have been renamed.
        renamed = {row["benchmark"] for row in old_runs if row["metric"] == metric} - planned
        old = [row for row in old_runs if row["benchmark"] in names | renamed]
        new = [row for row in runs if row["benchmark"] in names]
        if old and (len(benchmarks) == 1 or any(row["status"] == "ok" for row in old + new)):
            found.append(_compare(old, new, Comparison(title=title, metric=metric)))
    yield from found or [_compare(old_runs, runs, Comparison(title=title))]


def _compare(old: Table, new: Table, result: Comparison) -> Comparison:
    try:
        return compare_runs(old, new, result)
    except UserError as error:
        return Comparison(
            title=result.title, obstacle=str(error), blocks_gate=not isinstance(error, SameRuns)
        )


def _main_metric(entries: list[Entry], runs: Table) -> str:
    measured = {row["metric"] for row in runs}
    own = [(name, metric) for entry in entries for name, metric in entry.metrics.items()]
    declared = [name for name, metric in own if metric.better]
    known = [name for name, metric in own if metric.unit and direction(name, metric.unit, None)]
    return next((n for n in ("throughput", *declared, *known, "wall_time") if n in measured), "throughput")
