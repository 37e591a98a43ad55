"""Makes the comparisons of a report: with the baseline, and between environments."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pandas as pd

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.compare.runs import NoMatch, SameRuns, compare_runs
from trainmark.analysis.compare.speed import STEPS
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.peers import paired_difference
from trainmark.analysis.stats.intervals import LogDifference
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.config.metrics.units import direction
from trainmark.messages.analysis import ComparisonObstacle
from trainmark.messages.errors import UserError
from trainmark.plan import labels
from trainmark.schema import probes
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.status import WITH_NUMBERS
from trainmark.workloads import workload_of


def report_comparisons(
    plan: Plan, measured: list[MeasuredCell], runs: pd.DataFrame, baseline: pd.DataFrame | str
) -> Iterator[Comparison]:
    title = f"Against the baseline {plan.baseline}"
    if not isinstance(baseline, str):
        yield from _with_baseline(plan, baseline, runs, title)
    elif baseline:
        yield Comparison(
            title, obstacle=ComparisonObstacle.COMPARISON_FAILED(error=baseline), blocks_gate=True
        )
    yield from (found := list(_between_environments(plan, measured, runs)))
    if plan.gate and not plan.baseline and not any(each.changes or each.blocks_gate for each in found):
        yield Comparison("The gate", obstacle=ComparisonObstacle.GATE_WITHOUT_SIDES(), blocks_gate=True)


def _between_environments(
    plan: Plan, measured: list[MeasuredCell], runs: pd.DataFrame
) -> Iterator[Comparison]:
    by_key = {(cell.benchmark, cell.id): cell for cell in measured}
    for name, cells in labels.by_benchmark(plan.cells).items():
        first, *others = dict.fromkeys(planned.columns.get("environment", "") for planned in cells)
        for other in others:
            if not _frameworks_in(cells, first) & _frameworks_in(cells, other):
                continue  # each framework has an environment of its own, and no cell a twin
            both = runs[(runs["benchmark"] == name) & runs["environment"].isin([first, other])]
            for metric in _gated_metrics(cells, both):
                old, new = (_meant_for(metric, both[both["environment"] == each]) for each in (first, other))
                title = f"{name}: {other or 'our own environment'} against {first or 'our own environment'}"
                try:
                    result = Comparison(title, metric)
                    paired = partial(_paired, by_key)
                    yield compare_runs(old, new, result, by_axes=False, paired=paired)
                except UserError as error:
                    # Cells that could not run here, or that have no twin, were never a comparison.
                    is_lost = _has_numbers(both) and not isinstance(error, NoMatch)
                    if is_lost or plan.gate:  # a gate says why it has nothing to judge
                        yield Comparison(
                            title,
                            obstacle=ComparisonObstacle.COMPARISON_FAILED(error=str(error)),
                            blocks_gate=is_lost,
                        )


def _frameworks_in(cells: list[PlannedCell], environment: str) -> set[str]:
    """Return the frameworks of an environment's cells. That of a command is the empty string."""
    return {
        workload_of(each).framework for each in cells if each.columns.get("environment", "") == environment
    }


def _paired(
    cells: dict[tuple[str, str], MeasuredCell], old: ComparedCell, new: ComparedCell
) -> LogDifference | None:
    before, after = cells[old.benchmark, old.id], cells[new.benchmark, new.id]
    if any("between_epochs_time" in cell.samples for cell in (old, new)):
        # What is compared are then not the values of the runs, so no third cell can link the two.
        sessions = {"old": _by_session(old, before), "new": _by_session(new, after)}
        found = paired_ratio(sessions, "new", "old")
    else:
        found = paired_difference(after, before, new.metric)
    return found.difference if found and found.n > 1 else None


def _by_session(compared: ComparedCell, cell: MeasuredCell) -> dict[str, float]:
    """Return the compared values of the runs that took turns."""
    values = {run.session: compared.by_repeat.get(str(n), 0) for n, run in cell.counted.items() if run.turns}
    return {session: value for session, value in values.items() if value > 0}


def _with_baseline(plan: Plan, old_runs: pd.DataFrame, runs: pd.DataFrame, title: str) -> list[Comparison]:
    """Return one comparison for each metric that benchmarks are there for."""
    benchmarks, members = defaultdict(list), labels.by_benchmark(plan.cells)
    both = pd.concat([side[["benchmark", "metric"]] for side in (old_runs, runs)])
    for name, cells in members.items():
        for metric in _gated_metrics(cells, both[both["benchmark"] == name]):
            benchmarks[metric].append(name)
    # An old benchmark that the config does not name was renamed or dropped. It belongs to one comparison.
    unnamed = defaultdict(list)
    for name in set(old_runs["benchmark"]) - members.keys():
        measured = set(old_runs["metric"][old_runs["benchmark"] == name])
        metrics = sorted(benchmarks, key=lambda each: (each not in measured, each == "wall_time"))
        unnamed[metrics[0]].append(name)
    found = []
    for metric, names in benchmarks.items():
        old = _meant_for(metric, old_runs[old_runs["benchmark"].isin([*names, *unnamed[metric]])])
        new = _meant_for(metric, runs[runs["benchmark"].isin(names)])
        if len(old) and (len(benchmarks) == 1 or _has_numbers(old) or _has_numbers(new)):
            found.append(_compare(old, new, Comparison(title, metric)))
    return found or [_compare(old_runs, runs, Comparison(title))]


def _compare(old: pd.DataFrame, new: pd.DataFrame, result: Comparison) -> Comparison:
    try:
        return compare_runs(old, new, result, same_runs_pass=True)
    except SameRuns:
        return Comparison(result.title, obstacle=ComparisonObstacle.NOTHING_HAS_CHANGED())
    except UserError as error:
        return Comparison(
            result.title, obstacle=ComparisonObstacle.COMPARISON_FAILED(error=str(error)), blocks_gate=True
        )


def _has_numbers(runs: pd.DataFrame) -> bool:
    return bool(runs["status"].isin(WITH_NUMBERS).any())


def _gated_metrics(cells: list[PlannedCell], runs: pd.DataFrame) -> list[str]:
    """Return the metrics by which a gate judges one benchmark. No rate of a probe stands for another."""
    others = [planned for planned in cells if not isinstance(planned.spec.settings, ProbeSettings)]
    measured = set(runs["metric"]) if len(others) < len(cells) else set()
    rates = [name for name in probes.RATES if name in measured]
    if not rates:
        return [main_metric(cells, runs)]
    return list(dict.fromkeys([main_metric(others, runs), *rates])) if others else rates


def _meant_for(metric: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Leave out the cells of probes that were never to measure this metric."""
    if ProbeSettings.marker not in runs:
        return runs
    figure = probes.FIGURES.get(metric)
    is_probe = runs["cell"].str.startswith(f"{ProbeSettings.kind}-") & (runs[ProbeSettings.marker] != "")
    has_it = runs[ProbeSettings.marker].map(
        lambda value: bool(figure and figure.probe in probes.named_by(value))
    )
    return runs[~is_probe | has_it.astype(bool)]


def main_metric(cells: list[PlannedCell], runs: pd.DataFrame) -> str:
    """Return the metric by which a gate judges the cells of one benchmark.

    For timed commands that is `throughput`, which stands for whichever rate fits both sides.
    """
    measured = set(runs["metric"])
    own = [(name, metric) for planned in cells for name, metric in planned.metrics.items()]
    if STEPS in measured and all(name != STEPS for name, _ in own):
        return "throughput"
    declared = [name for name, metric in own if metric.better]
    known = [name for name, metric in own if metric.unit and direction(name, metric.unit, None)]
    return next((n for n in ("throughput", *declared, *known, "wall_time") if n in measured), "throughput")
