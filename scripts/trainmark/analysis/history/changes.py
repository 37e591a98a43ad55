"""When a cell's numbers changed, by how much, and what else changed then."""

from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.history.change_points import find_steps, latest_departure
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import History, Section, Step
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.report.sentences import figures, wording
from trainmark.schema.extraction import PastResult

# For a whole report, so that a large grid does not cry wolf every night.
FALSE_STEPS, FALSE_DEPARTURES = 0.02, 0.005
_MOST_FACTS = 8
_FIRST_FACTS = ("commit", "driver", "host")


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
    """Two kinds of hardware are two machines, and the slower one is no regression."""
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


def history_findings(section: Section) -> list[str]:
    """The newest first. Without numbers today, a benchmark still has a past."""
    main_metrics = section.main_metrics or ["throughput"]
    found = []
    for history in (each for each in section.history if each.is_current and each.metric in main_metrics):
        changes = [(step, _about_a_step(history, step)) for step in history.steps]
        changes += [(history.latest, _about_the_latest(history, history.latest))] if history.latest else []
        for step, text in changes:
            order = history.results[step.position].started[:10], abs(step.after / step.before - 1)
            found.append((order, f"{history.cell.label}: {text} {_what_differed(history, step.position)}"))
    return [text for _, text in sorted(found, reverse=True)] + list(_other_machines(section))


def _about_a_step(history: History, step: Step) -> str:
    since = wording.occasion(history.results[step.position])
    verb = "rose" if step.after > step.before else "dropped"
    return f"{wording.title(history.metric)} {verb} by {_size(step)} since {since}, {_levels(history, step)}."


def _about_the_latest(history: History, step: Step) -> str:
    side = "above" if step.after > step.before else "below"
    return (
        f"the latest {wording.title(history.metric)}, of {wording.occasion(history.results[-1])}, is "
        f"{_size(step)} {side} the level before, {_levels(history, step)}. "
        "One result cannot tell whether that lasts."
    )


def _size(step: Step) -> str:
    return f"{abs(step.after / step.before - 1):.1%}"


def _levels(history: History, step: Step) -> str:
    unit = history.results[-1].units[history.metric]
    return f"from {figures.number(step.before)} to {figures.number(step.after)} {unit}".strip()


def _what_differed(history: History, position: int) -> str:
    """Noise can move a step by one result, so what changed next to it counts too."""
    results = history.results
    then = _differences(results[position - 1], results[position])
    around = _differences(results[max(0, position - 2)], results[min(len(results) - 1, position + 1)])
    nearby = [text for name, text in around.items() if name not in then]
    first = f"What differed then: {_few(list(then.values()))}." if then else "Nothing recorded differed then."
    return f"{first} One result earlier or later: {_few(nearby)}." if nearby else first


def _differences(before: PastResult, after: PastResult) -> dict[str, str]:
    old, new = before.facts, after.facts
    if before.packages and after.packages:
        old, new = (each.facts | each.packages for each in (before, after))
    names = dict.fromkeys([*_FIRST_FACTS, *new, *old])
    return {
        name: f"{name} {_short(name, old)} → {_short(name, new)}"
        for name in names
        if old.get(name, "") != new.get(name, "")
    }


def _short(name: str, facts: dict[str, str]) -> str:
    return facts.get(name, "")[: 12 if name == "commit" else 60] or "none"


def _few(texts: list[str]) -> str:
    more = [f"and {len(texts) - _MOST_FACTS} more"] if len(texts) > _MOST_FACTS else []
    return "; ".join(texts[:_MOST_FACTS] + more)


def _other_machines(section: Section) -> Iterator[str]:
    others = dict.fromkeys(each.results[0].hardware for each in section.history if not each.is_current)
    if others:
        yield (
            f"Results from other hardware ({'; '.join(others)}) are no part of the history. To set machines "
            "side by side, give each a folder: trainmark report DIR DIR --output OUT"
        )
