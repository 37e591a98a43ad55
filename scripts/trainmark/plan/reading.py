"""Gives each cell the patterns that its logs are read with."""

from collections.abc import Collection

from trainmark.config.keys import Benchmark, Case, Defaults, ReadingKeys
from trainmark.config.metrics.formats import Format, load_format
from trainmark.config.metrics.keys import check_metric
from trainmark.config.source import ConfigProblem, Place
from trainmark.schema.plan import PlannedCell
from trainmark.workloads import workload_of


def add_reading(
    planned: PlannedCell,
    defaults: Defaults,
    benchmark: Benchmark,
    case: Case | None,
    place: Place,
    is_mixed: bool = False,
) -> None:
    """Add the patterns of each level, of which later ones override earlier ones.

    `is_mixed` says that the benchmark has cells of several kinds.
    """
    workload = workload_of(planned)
    levels: list[ReadingKeys] = [defaults, benchmark]
    if workload.metrics:
        levels = [_made_optional(benchmark, workload.metrics) if is_mixed else benchmark]
    levels += [case] if case else []
    innermost_format = next((level for level in reversed(levels) if level.format), None)
    of_its_task, planned.metrics, rank_prefix = planned.metrics, {}, None
    for level in levels:
        own_format = load_format(level.format) if level.format else Format("", {})
        if level is innermost_format:
            planned.metrics |= own_format.metrics
            planned.require += own_format.require
            planned.forbid += own_format.forbid
            planned.format_warnings = own_format.warnings
        planned.metrics |= of_its_task if level is benchmark else {}
        for name, keys in level.metrics.items():
            planned.metrics[name] = keys.metric(name, own_format.metrics.get(name))
            try:
                check_metric(planned.metrics[name])
            except ValueError as error:
                raise ConfigProblem((*place, "metrics", name), str(error)) from None
        planned.require += level.require
        planned.forbid += level.forbid
        rank_prefix = rank_prefix if level.rank_prefix is None else level.rank_prefix
    for name, metric in planned.metrics.items():
        if metric.per_worker and not metric.of_format and not planned.spec.settings.workers:
            raise ConfigProblem(
                (*place, "metrics", name), "per_worker needs workers. Capture {workers}, or give it"
            )
        if metric.rank_prefix is None and rank_prefix is not None:
            planned.metrics[name] = metric.changed(rank_prefix=rank_prefix)
    if not workload.starts_runs and not planned.metrics:
        raise ConfigProblem(
            (*place, "logs"), "give a format or metrics. `trainmark extract LOG` finds the format"
        )


def _made_optional(benchmark: Benchmark, own_metrics: Collection[str]) -> ReadingKeys:
    """Return the patterns for a kind with its own metrics. They were written for the other kinds' logs."""
    metrics = {
        name: keys.model_copy(update={"optional": True})
        for name, keys in benchmark.metrics.items()
        if name not in own_metrics
    }
    return benchmark.model_copy(update={"metrics": metrics, "format": None})
