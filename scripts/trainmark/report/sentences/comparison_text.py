"""A comparison in words and rows."""

from collections import defaultdict

from trainmark.analysis.compare.comparison import Change, Comparison
from trainmark.messages.errors import counted
from trainmark.report.sentences.figures import number, percent_change
from trainmark.report.sentences.wording import title

# The worst news first.
VERDICTS = ("broken", "slower", "missing", "inconclusive", "faster", "same")


def verdict(comparison: Comparison) -> str:
    """The worst news, in a few words."""
    if not comparison.changes:
        return "Not compared"
    worst, total = _worst_first(comparison)[0], len(comparison.changes)
    if worst.blocks_gate:
        return "Could not tell" + (f" in {len(comparison.untested())} of {total} cells" if total > 1 else "")
    alike = comparison.count(worst.verdict)
    share = f" in {alike} of {total} cells" if total > 1 else ""
    if worst.verdict == "same":
        return f"No change beyond {100 * comparison.threshold:g}% in {counted(total, 'cell')}"
    if worst.ratio is None or worst.verdict == "broken":
        return f"{worst.verdict.capitalize()}{share}"
    size = f"{'up to ' if alike > 1 else ''}{percent_change(worst.ratio)}"
    return f"{worst.verdict.capitalize()}{share}: {title(comparison.metric)} {size}"


def outcome(comparison: Comparison) -> str:
    if comparison.obstacle:
        return f"{comparison.obstacle}."
    counts = [f"{count} {verdict}" for verdict in VERDICTS if (count := comparison.count(verdict))]
    terms = f"{title(comparison.metric)} at a threshold of {100 * comparison.threshold:g}%"
    return f"{', '.join(counts)}, in {terms}."


def sentence(change: Change) -> str:
    size = f", {percent_change(change.ratio)}" if change.ratio else ""
    return f"{change.label} is {change.verdict}{size}" + (f": {change.remark}" if change.remark else "")


def remedies(comparison: Comparison) -> list[str]:
    """Say what to do about the cells that were not tested, once for all that have the same remedy."""
    groups: dict[str, list[str]] = defaultdict(list)
    for change in comparison.untested():
        groups[change.remedy].append(change.label)
    return [
        f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {remedy}"
        for remedy, names in groups.items()
        if remedy
    ]


def table(comparison: Comparison) -> list[list[str]]:
    """With its header."""
    units = {change.unit for change in comparison.changes if change.new is not None}
    shared_unit = min(units) if len(units) == 1 else ""
    old, new = (f"{side} ({shared_unit})" if shared_unit else side for side in ("old", "new"))
    return [["cell", "verdict", old, new, "change", "90% interval", "runs", "detectable slowdown"]] + [
        [
            change.label,
            ": ".join(filter(None, [change.verdict, change.remark])),
            *(
                "" if value is None else f"{number(value)} {'' if shared_unit else change.unit}".strip()
                for value in (change.old, change.new)
            ),
            percent_change(change.ratio) if change.ratio else "",
            " to ".join(map(percent_change, change.interval or ())),
            "{} and {}".format(*change.repeats) if any(change.repeats) else "",
            "" if change.detectable is None else f"{change.detectable:.1%}",
        ]
        for change in _worst_first(comparison)
    ]


def _worst_first(comparison: Comparison) -> list[Change]:
    def rank(change: Change) -> tuple[bool, int, float]:
        passes = not (change.blocks_gate or change.is_regression)
        return passes, VERDICTS.index(change.verdict), -abs((change.ratio or 1) - 1)

    return sorted(comparison.changes, key=rank)
