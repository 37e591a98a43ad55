"""Says when a cell's numbers changed or ceased, by how much, and what else changed then."""

import math
from collections.abc import Iterator

from trainmark.analysis.history.differences import ChangedFact, changed_facts
from trainmark.analysis.result import History, Outage, Section, Step, Trend
from trainmark.extract.result import PastResult
from trainmark.report.finding import Finding, Gravity
from trainmark.report.sentences import figures, wording

_MOST_FACTS = 8
_MOST_CHANGES = 5


def history_findings(section: Section) -> list[Finding]:
    """Return the gravest first, and of those the newest. A benchmark without numbers has a past, too."""
    changed = sorted(
        (each for each in section.watched_histories if each.has_changed), key=_news, reverse=True
    )
    found = [*map(_about_an_outage, section.outages), *map(_about_a_history, changed)]
    return [*sorted(found, key=lambda each: each.gravity), *_other_machines(section)]


def is_a_time(history: History) -> bool:
    """Tell whether the metric is called throughput, although more of it is slower."""
    return history.metric == "throughput" and history.is_worse(2)


def _news(history: History) -> tuple[str, float]:
    """Return the date and the size of the newest change."""
    changes = [(step.position, step.ratio) for step in (*history.steps, history.latest) if step]
    position, ratio = max(changes + ([(trend.end, trend.ratio.value)] if (trend := history.trend) else []))
    return history.results[position].started[:10], abs(ratio - 1)


def _about_a_history(history: History) -> Finding:
    """Say where it stands against before, then how it got there, and then whether the last night agrees."""
    name = "time taken" if is_a_time(history) else wording.title(history.metric)
    has_ended = any(each.started > history.results[-1].started for each in history.failures)
    holds = not (history.latest or has_ended)
    count = len(history.change_starts)
    if count > 1:
        sentences = [f"{name} {_standing(history, holds)}"]
        sentences += [f"It {each}" for each in _changes(history, holds=False)]
        if count > _MOST_CHANGES:
            sentences.append(f"These are the largest of {count} changes.")
    else:
        sentences = [f"{name} {each}" for each in _changes(history, holds)]
    if history.latest:
        opening = "The latest result" if sentences else f"the latest {name}"
        sentences.append(f"{opening}, {_about_the_latest(history, history.latest)}")
    doubt = Gravity.DOUBT if history.has_worsened else Gravity.ROUTINE
    gravity = doubt if history.lost_level is None else Gravity.DECLINE
    return Finding(history.cell, f": {' '.join(sentences)}", gravity=gravity)


def _standing(history: History, holds: bool) -> str:
    """Hold the last level against the best that it has lost, or else against the first."""
    index = history.change_starts[0] if history.lost_level is None else history.lost_level
    before, now = history.level[index], history.level[-1]
    verb = "is now" if holds else f"was, up to {occasion(history.results[-2 if history.latest else -1])},"
    side = f"{_size(history, now / before)} {'above' if now > before else 'below'}"
    return (
        f"{verb} {side if index in history.left_levels else 'back at about'} its level from before "
        f"{occasion(history.results[index + 1])}: {_number(history, now)} against {_amount(history, before)}."
    )


def _changes(history: History, holds: bool) -> list[str]:
    """Describe the largest changes, oldest first. `holds` says that they lead to the present level."""
    found = [(step.position - 1, step.ratio, _about_a_step(history, step, holds)) for step in history.steps]
    if trend := history.trend:
        found.append((trend.start, trend.ratio.value, _about_a_trend(history, trend, holds)))
    found.sort(key=lambda each: abs(math.log(each[1])), reverse=True)
    return [text for _, _, text in sorted(found[:_MOST_CHANGES])]


def _about_a_step(history: History, step: Step, holds: bool) -> str:
    return (
        f"{'rose' if step.ratio > 1 else 'dropped'} by {_size(history, step.ratio)} "
        f"{'since' if holds else 'at'} {occasion(history.results[step.position])}, "
        f"{_levels(history, step.before, step.after)}. {_what_differed(history, step.position)}"
    )


def _about_the_latest(history: History, step: Step) -> str:
    side = "above" if step.ratio > 1 else "below"
    return (
        f"of {occasion(history.results[-1])}, is {_size(history, step.ratio)} {side} the level before, "
        f"{_levels(history, step.before, step.after)}. "
        f"One result cannot tell whether that lasts. {_what_differed(history, step.position)}"
    )


def _about_a_trend(history: History, trend: Trend, holds: bool) -> str:
    first, last = history.results[trend.start], history.results[trend.end]
    sign = 1 if trend.ratio.value > 1 else -1
    interval = " to ".join(
        f"{each:.1%}" for each in sorted(sign * (end - 1) for end in trend.ratio[1:] if end)
    )
    if holds and last is history.results[-1]:
        verb, when = "has risen" if sign > 0 else "has declined", f"since about {occasion(first)}"
    else:
        verb, when = (
            "rose" if sign > 0 else "declined",
            f"between about {occasion(first)} and {occasion(last)}",
        )
    size = _size(history, trend.ratio.value, f"95% interval: {interval}")
    before = history.level[trend.start]
    # A step on the way would be part of any two levels that were named.
    is_alone = not any(trend.start < step.position <= trend.end for step in history.steps)
    levels = _levels(history, before, before * trend.ratio.value) if is_alone else "besides its steps"
    return (
        f"{verb} slowly by {size} {when}, {levels}. {_differed(changed_facts(first, last), 'over that time')}"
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


def _size(history: History, ratio: float, *notes: str) -> str:
    if is_a_time(history):
        notes = ("slower" if ratio > 1 else "faster", *notes)
    return f"{abs(ratio - 1):.1%}" + (f" ({'; '.join(notes)})" if notes else "")


def _levels(history: History, before: float, after: float) -> str:
    return f"from {_number(history, before)} to {_amount(history, after)}"


def _amount(history: History, value: float) -> str:
    return f"{_number(history, value)} {history.results[-1].units[history.metric]}".strip()


def _number(history: History, value: float) -> str:
    """Give all levels of a history the same decimals: four digits of the highest, and three of the lowest."""
    levels = [*history.level, *((history.latest.before, history.latest.after) if history.latest else ())]
    # Rounded first, or 999.99 would count as a number below 1,000.
    highest, lowest = (math.floor(math.log10(float(f"{end:.4g}"))) for end in (max(levels), min(levels)))
    if lowest < -3 or highest >= 12:
        return figures.number(value)
    return f"{value:,.{max(0, 3 - highest, 2 - lowest)}f}"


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
