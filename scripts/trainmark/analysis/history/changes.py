"""Gives each cell its past results, and finds when their level changed."""

from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.history.change_points import find_steps, latest_departure
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import History, Section
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.extract.result import PastResult

# The chances of a false alarm. They hold for a whole report, so that a large grid raises none every night.
FALSE_STEPS, FALSE_DEPARTURES = 0.02, 0.005


def add_histories(sections: list[Section], results: list[PastResult]) -> None:
    groups: dict[tuple[str, str], list[PastResult]] = defaultdict(list)
    for result in results:
        groups[result.benchmark, result.planned_cell].append(result)
    watched = 0
    for section in sections:
        main_metrics = section.main_metrics
        section.history = [each for row in section.rows for each in _split(row, groups[section.name, row.id])]
        watched += sum(each.metric in main_metrics and len(each.results) > 1 for each in section.history)
    for history in (each for section in sections for each in section.history):
        if min(values := [estimate.value for estimate in history.estimates]) > 0:
            history.steps = find_steps(values, FALSE_STEPS / max(1, watched))
            history.latest = latest_departure(values, history.steps, FALSE_DEPARTURES / max(1, watched))


def _split(cell: MeasuredCell, results: list[PastResult]) -> Iterator[History]:
    """Yield a history for each metric and kind of hardware, since a slower machine is no regression."""
    histories: dict[tuple[str, str], History] = {}
    confidence = confidence_for(cell.planned.precision is not None)
    for result in results:
        for metric, values in result.samples.items():
            if (key := (result.hardware, metric)) not in histories:
                is_current = result.hardware == results[-1].hardware
                histories[key] = History(cell, metric, [], [], is_current=is_current)
            histories[key].results.append(result)
            histories[key].estimates.append(mean_interval(values, confidence=confidence))
    yield from histories.values()
