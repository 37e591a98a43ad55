"""Says when a cell's numbers changed, by how much, and what else changed then."""

from collections.abc import Iterator

from trainmark.analysis.result import History, Section, Step
from trainmark.extract.result import PastResult
from trainmark.report.sentences import figures, wording

_MOST_FACTS = 8
_FIRST_FACTS = ("commit", "driver", "host")


def history_findings(section: Section) -> list[str]:
    """Return the changes, the newest first. A benchmark without numbers today still has a past."""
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
    since = _occasion(history.results[step.position])
    verb = "rose" if step.after > step.before else "dropped"
    return f"{wording.title(history.metric)} {verb} by {_size(step)} since {since}, {_levels(history, step)}."


def _about_the_latest(history: History, step: Step) -> str:
    side = "above" if step.after > step.before else "below"
    return (
        f"the latest {wording.title(history.metric)}, of {_occasion(history.results[-1])}, is "
        f"{_size(step)} {side} the level before, {_levels(history, step)}. "
        "One result cannot tell whether that lasts."
    )


def _size(step: Step) -> str:
    return f"{abs(step.after / step.before - 1):.1%}"


def _levels(history: History, step: Step) -> str:
    unit = history.results[-1].units[history.metric]
    return f"from {figures.number(step.before)} to {figures.number(step.after)} {unit}".strip()


def _what_differed(history: History, position: int) -> str:
    """Name the facts that changed at a step, and next to it, since noise can move a step by one result."""
    results = history.results
    then = _differences(results[position - 1], results[position])
    around = _differences(results[max(0, position - 2)], results[min(len(results) - 1, position + 1)])
    nearby = [text for name, text in around.items() if name not in then]
    at_the_step, beside_it = (wording.shortened(each, _MOST_FACTS) for each in ([*then.values()], nearby))
    first = f"What differed then: {at_the_step}." if then else "Nothing recorded differed then."
    return f"{first} One result earlier or later: {beside_it}." if nearby else first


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


def _occasion(result: PastResult) -> str:
    date = result.started[:10]
    if not result.tag:
        return date
    return f"tag {result.tag}" if date in result.tag else f"tag {result.tag} ({date})"


def _other_machines(section: Section) -> Iterator[str]:
    others = dict.fromkeys(each.results[0].hardware for each in section.history if not each.is_current)
    if others:
        yield (
            f"Results from other hardware ({'; '.join(others)}) are no part of the history. To set machines "
            "side by side, give each a folder: trainmark report DIR DIR --output OUT"
        )
