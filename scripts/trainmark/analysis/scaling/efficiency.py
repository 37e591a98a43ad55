"""Speedup and scaling efficiency."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.peers import are_comparable, median_ratio, speed_ratio, were_measured_together
from trainmark.analysis.stats.estimate import Estimate
from trainmark.messages.advice import rerun
from trainmark.plan import labels
from trainmark.schema.settings import to_stored
from trainmark.system.file_contents import digest


def find_series(cells: list[MeasuredCell]) -> list[list[MeasuredCell]]:
    """Cells of one benchmark that differ only in worker count and nodes, fewest workers first."""
    groups = defaultdict(list)
    for cell in cells:
        settings = cell.settings
        if len(settings.worker_counts) > 1:
            continue  # its number of workers changes as it runs
        if not settings.workers:
            continue
        shared = to_stored(
            replace(
                settings, workers=1, nodes=1, batch_size=settings.global_batch_size or settings.batch_size
            )
        )
        if cell.planned.spec.is_task:
            del shared["command"]
        groups[digest([cell.benchmark, cell.planned.machine, shared, cell.planned.spec.inputs])].append(cell)
    return [sorted(group, key=_size) for group in groups.values() if len(group) > 1]


def _size(cell: MeasuredCell) -> tuple[int, int]:
    return cell.workers, cell.settings.nodes


def comparable(series: list[MeasuredCell]) -> list[MeasuredCell]:
    """The members that give scaling figures; the first is their baseline."""
    measured = [cell for cell in series if _has_throughput(cell) and not cell.oversubscribed]
    members = [cell for cell in measured if are_comparable([cell, measured[0]])]
    return members if len(members) > 1 else []


def scaling_figures(cell: MeasuredCell, baseline: MeasuredCell) -> dict[str, Estimate]:
    return _from_speedup(Estimate(1.0) if cell is baseline else speed_ratio(cell, baseline), cell, baseline)


def median_scaling_figures(cell: MeasuredCell, baseline: MeasuredCell) -> dict[str, Estimate]:
    """Give the same figures from medians, which one absurd repeat of either cell cannot move."""
    pair = (baseline, cell) if cell.better("throughput") == "lower" else (cell, baseline)
    return _from_speedup(Estimate(median_ratio(*pair, "throughput")), cell, baseline)


def _from_speedup(speedup: Estimate, cell: MeasuredCell, baseline: MeasuredCell) -> dict[str, Estimate]:
    return {"speedup": speedup, "scaling_efficiency": speedup.times(100 * baseline.workers / cell.workers)}


def caveats(series: list[MeasuredCell]) -> Iterator[tuple[MeasuredCell, str]]:
    measured = [cell for cell in series if _has_throughput(cell) and not cell.oversubscribed]
    for cell in measured[1:]:
        yield from ((cell, text) for text in _about_the_speedup(cell, measured[0], series[0]))


def _about_the_speedup(cell: MeasuredCell, baseline: MeasuredCell, smallest: MeasuredCell) -> Iterator[str]:
    remedy = f"To measure both again, {rerun(cell.benchmark)}"
    if not are_comparable([cell, baseline]):
        is_half_stale = cell.is_stale != baseline.is_stale
        cause = (
            "Only one of it and its baseline is stale"
            if is_half_stale
            else "Its baseline ran on other hardware"
        )
        yield f"{cause}, so it has no speedup. {remedy}"
        return
    yield from _doubts(cell, baseline)
    if baseline.workers > smallest.workers:
        base, lost = (labels.placement(each.planned) for each in (baseline, smallest))
        yield f"Its speedup and efficiency are against {base}, since {lost} gave no baseline."
    if not were_measured_together(cell, baseline):
        yield (
            "It was not measured together with its baseline, so drift of the machine is part of its "
            f"speedup. {remedy}"
        )


def _doubts(cell: MeasuredCell, baseline: MeasuredCell) -> Iterator[str]:
    if baseline.survivors:
        yield f"The baseline of its speedup has {baseline.survivors}."
    metric = cell.planned.metrics.get("throughput")
    if metric is None or metric.per_worker is not None or cell.workers == baseline.workers:
        return
    if cell.better("throughput") == "lower" and not cell.settings.global_batch_size:
        yield (
            "Its throughput is a time, so speedup is the baseline's time over its own. If each worker adds "
            "its own batch to a step, add to the metric: per_worker: true"
        )


def _has_throughput(cell: MeasuredCell) -> bool:
    return min(cell.samples.get("throughput", {}).values(), default=0) > 0
