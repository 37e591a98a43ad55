"""Speedup and scaling efficiency."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.cells import Cell, hardware_models
from trainmark.analysis.intervals import Estimate
from trainmark.analysis.peers import speed_ratio, were_measured_together
from trainmark.schema import catalog, labels
from trainmark.schema.files import digest


def find_series(cells: list[Cell]) -> list[list[Cell]]:
    """Cells of one benchmark that differ only in worker count and nodes, fewest workers first."""
    groups = defaultdict(list)
    for cell in cells:
        settings = cell.entry.spec.settings
        if len(catalog.worker_counts(settings)) > 1:
            continue  # its number of workers changes as it runs
        if "workers" not in settings:
            continue
        following = {*labels.PLACEMENT, *["batch_size"] * ("global_batch_size" in settings)}
        following.update(["command"] * ("task" in settings))  # it is rewritten for each count
        shared = {name: value for name, value in settings.items() if name not in following}
        groups[digest([cell.entry.benchmark, shared, cell.entry.spec.inputs])].append(cell)
    return [sorted(group, key=_size) for group in groups.values() if len(group) > 1]


def _size(cell: Cell) -> tuple[int, int]:
    return cell.workers, cell.entry.spec.settings.get("nodes", 1)


def comparable(series: list[Cell]) -> list[Cell]:
    """The members that give scaling figures; the first is their baseline."""
    measured = [cell for cell in series if _has_throughput(cell) and not cell.oversubscribed]
    members = [cell for cell in measured if _hardware(cell) == _hardware(measured[0])]
    return members if len(members) > 1 else []


def scaling_figures(cell: Cell, baseline: Cell) -> dict[str, Estimate]:
    speedup = Estimate(1.0) if cell is baseline else speed_ratio(cell, baseline)
    return {"speedup": speedup, "scaling_efficiency": speedup.times(100 * baseline.workers / cell.workers)}


def caveats(series: list[Cell]) -> Iterator[tuple[Cell, str]]:
    measured = [cell for cell in series if _has_throughput(cell) and not cell.oversubscribed]
    for cell in measured[1:]:
        yield from ((cell, text) for text in _doubts(cell, measured[0]))
        if _hardware(cell) != _hardware(measured[0]):
            yield (
                cell,
                "Its baseline ran on other hardware, so it has no speedup. Measure both again with rerun.",
            )
        elif not were_measured_together(cell, measured[0]):
            yield (
                cell,
                "It was not measured together with its baseline, so drift of the machine is part of its "
                "speedup. Measure both again with rerun.",
            )


def _doubts(cell: Cell, baseline: Cell) -> Iterator[str]:
    if baseline.survivors:
        yield f"The baseline of its speedup has {baseline.survivors}."
    metric = cell.entry.metrics.get("throughput")
    if metric is None or metric.per_worker or cell.workers == baseline.workers:
        return
    few, many = _matches(baseline), _matches(cell)
    # At least half as fast as the workers: a launcher may show the lines of some ranks only.
    grows = few and many / few - 1 >= (cell.workers / baseline.workers - 1) / 2
    if grows and metric.reduce not in ("total", "count"):
        yield (
            "Its log has more throughput lines than its baseline's, as if each worker printed its own rate, "
            "and they are not added up. If so, add to the metric: per_worker: true"
        )
    elif cell.better("throughput") == "lower" and "global_batch_size" not in cell.entry.spec.settings:
        yield (
            "Its throughput is a time, so speedup is the baseline's time over its own. If each worker adds "
            "its own batch to a step, add to the metric: per_worker: true"
        )


def _matches(cell: Cell) -> float:
    return statistics.median(run.throughput_matches for run in cell.runs if run.repeat in cell.counted)


def _has_throughput(cell: Cell) -> bool:
    return min(cell.samples.get("throughput", {}).values(), default=0) > 0


def _hardware(cell: Cell) -> set[tuple[str, str]]:
    return {hardware_models(record) for record in cell.counted.values()}
