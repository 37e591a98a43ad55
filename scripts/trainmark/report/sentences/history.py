"""Says when a cell's numbers changed or ceased, by how much, and what else changed then."""

from collections.abc import Iterator

from trainmark.analysis.history.differences import ChangedFact, changed_facts
from trainmark.analysis.result import History, Outage, Section, Step, Trend
from trainmark.extract.result import PastResult
from trainmark.report.finding import Finding, Gravity
from trainmark.report.sentences import figures, wording

_MOST_FACTS = 8


def history_findings(section: Section) -> list[Finding]:
    """Return the gravest first, and of those the newest. A benchmark without numbers has a past, too."""
    changes = [each for history in section.watched_histories for each in _changes(history)]
    changes.sort(key=lambda each: each[0], reverse=True)
    found = [*map(_about_an_outage, section.outages), *(finding for _, finding in changes)]
    return [*sorted(found, key=lambda each: each.gravity), *_other_machines(section)]


def _changes(history: History) -> Iterator[tuple[tuple[str, float], Finding]]:
    """Yield each finding after the date and the size of its change."""

    def found(position: int, ratio: float, text: str, gravity: Gravity) -> tuple[tuple[str, float], Finding]:
        order = history.results[position].started[:10], abs(ratio - 1)
        return order, Finding(history.cell, f": {text}", gravity=gravity)

    def gravity(before: float, after: float) -> Gravity:
        return Gravity.DECLINE if history.is_still_worse(before, after) else Gravity.ROUTINE

    for step in history.steps:
        yield found(step.position, step.ratio, _about_a_step(history, step), gravity(step.before, step.after))
    if trend := history.trend:
        before, ratio = history.level[trend.start], trend.ratio.value
        yield found(trend.end, ratio, _about_a_trend(history, trend), gravity(before, before * ratio))
    if last := history.latest:
        doubt = Gravity.DOUBT if history.is_worse(last.ratio) else Gravity.ROUTINE
        yield found(last.position, last.ratio, _about_the_latest(history, last), doubt)


def _about_a_step(history: History, step: Step) -> str:
    verb = "rose" if step.ratio > 1 else "dropped"
    return (
        f"{wording.title(history.metric)} {verb} by {_size(step.ratio)} since "
        f"{occasion(history.results[step.position])}, {_levels(history, step.before, step.after)}. "
        f"{_what_differed(history, step.position)}"
    )


def _about_the_latest(history: History, step: Step) -> str:
    side = "above" if step.ratio > 1 else "below"
    return (
        f"the latest {wording.title(history.metric)}, of {occasion(history.results[-1])}, is "
        f"{_size(step.ratio)} {side} the level before, {_levels(history, step.before, step.after)}. "
        f"One result cannot tell whether that lasts. {_what_differed(history, step.position)}"
    )


def _about_a_trend(history: History, trend: Trend) -> str:
    first, last = history.results[trend.start], history.results[trend.end]
    verb, sign = ("risen", 1) if trend.ratio.value > 1 else ("declined", -1)
    interval = " to ".join(
        f"{each:.1%}" for each in sorted(sign * (end - 1) for end in trend.ratio[1:] if end)
    )
    until = "" if last is history.results[-1] else f" until about {occasion(last)}"
    before = history.level[trend.start]
    # A step on the way would be part of any two levels that were named.
    is_alone = not any(trend.start < step.position <= trend.end for step in history.steps)
    levels = (
        f", {_levels(history, before, before * trend.ratio.value)}" if is_alone else ", besides its steps"
    )
    return (
        f"{wording.title(history.metric)} has {verb} slowly by {_size(trend.ratio.value)} "
        f"(95% interval: {interval}) since about {occasion(first)}{until}{levels}. "
        f"{_differed(changed_facts(first, last), 'over that time')}"
    )


def _about_an_outage(outage: Outage) -> Finding:
    first, count, good = outage.failures[0], len(outage.failures), outage.last_good
    text = f" has failed since {occasion(first)}" + (f", {count:,} times in a row." if count > 1 else ".")
    if good:
        differed = _differed(changed_facts(good, first), "at the first failure")
        text += f" Its last good result is of {occasion(good)}. {differed}"
    else:
        text += " No good result is stored."
    is_expected = outage.failures[-1].status in outage.cell.planned.spec.expect
    return Finding(outage.cell, text, gravity=Gravity.DOUBT if is_expected else Gravity.FAILURE)


def _size(ratio: float) -> str:
    return f"{abs(ratio - 1):.1%}"


def _levels(history: History, before: float, after: float) -> str:
    unit = history.results[-1].units[history.metric]
    return f"from {figures.number(before)} to {figures.number(after)} {unit}".strip()


def _what_differed(history: History, position: int) -> str:
    """Name the facts that changed at a step, and next to it, since noise can move a step by one result."""
    results = history.results
    then = changed_facts(results[position - 1], results[position])
    around = changed_facts(results[max(0, position - 2)], results[min(len(results) - 1, position + 1)])
    nearby = [each for each in around if each.name not in {fact.name for fact in then}]
    first = _differed(then, "then")
    return f"{first} One result earlier or later: {listed(nearby)}." if nearby else first


def _differed(facts: list[ChangedFact], when: str) -> str:
    return f"What differed {when}: {listed(facts)}." if facts else f"Nothing recorded differed {when}."


def listed(facts: list[ChangedFact], most: int = _MOST_FACTS) -> str:
    texts = [f"{name} {short(name, old)} -> {short(name, new)}" for name, old, new in facts]
    return wording.shortened(texts, most)


def short(name: str, value: str) -> str:
    return value[: 12 if name == "commit" else 60] or "none"


def occasion(result: PastResult) -> str:
    date = result.started[:10]
    if not result.tag:
        return date
    return f"tag {result.tag}" if date in result.tag else f"tag {result.tag} ({date})"


def _other_machines(section: Section) -> Iterator[Finding]:
    others = dict.fromkeys(each.results[0].hardware for each in section.history if not each.is_current)
    if others:
        yield Finding(
            f"Results from other hardware ({'; '.join(others)}) are no part of the history. To set machines "
            "side by side, give each a folder: trainmark report DIR DIR --output OUT"
        )
