"""Puts the explanation of a step into sentences and a small table."""

import math

from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.why.causes import FEWEST_ROUNDS, Cause, Kind
from trainmark.analysis.why.explanation import Explained, Explanation, Row, explain_all
from trainmark.messages.errors import counted
from trainmark.report.finding import Finding, Part
from trainmark.report.markdown_text import escape
from trainmark.report.terminal.table import table_text
from trainmark.schema.profile import Phase
from trainmark.system.printable import printable

_PLACES = {
    Phase.INPUT: "the wait for input",
    Phase.FORWARD: "the forward pass",
    Phase.BACKWARD: "the backward pass",
    Phase.OPTIMIZER: "the optimizer",
    Phase.COMMUNICATION: "communication",
    Phase.BETWEEN_EPOCHS: "the time between epochs",
    Phase.OTHER: "the rest of the step",
}
_MOST_OPERATORS = 8
# An operator is named with its phase if it makes up this much of the phase's difference.
_MOST_OF_A_PHASE = 0.5
_LONGEST_HEADING = 24
WHOLE_STEP = "whole step"


def explained_in(section: Section) -> list[Explained]:
    return section.against_old or list(explain_all(section.rows))


def why_findings(section: Section) -> list[Finding]:
    return [finding(each, section) for each in explained_in(section)]


def finding(explained: Explained, section: Section) -> Finding:
    """Link both cells, unless the reference is the old side of `trainmark ab`, which the page lacks."""
    cell, reference, explanation = explained
    if not reference:
        return _headline(explanation, cell, "")
    return _headline(explanation, cell, reference.label if section.against_old else reference)


def headline(explanation: Explanation, name: str, reference_name: str = "") -> str:
    return str(_headline(explanation, name, reference_name))


def _headline(explanation: Explanation, cell: Part, reference: Part) -> Finding:
    """Say the leading cause, or without a reference the largest phase."""
    ms = _Milliseconds(explanation)
    if not explanation.difference:
        largest = max(explanation.rows, key=lambda row: (row.kind is Kind.PHASE, row.time.value))
        share, place = largest.time.value / explanation.step.value, _place(largest.phase, explanation)
        step = ms(explanation.step.value)
        return Finding("A step of ", cell, f" takes {step} ms, and {share:.0%} of it is {place}.")
    if not (leading := leading_cause(explanation)):
        if explanation.rounds < FEWEST_ROUNDS:
            return Finding("It is not known yet where ", cell, " differs from ", reference, ".")
        noise = f"the noise of {counted(explanation.rounds, 'round')}"
        return Finding("Between ", cell, " and ", reference, f", no part of a step stands out from {noise}.")
    place = _place(leading.phase, explanation)
    subject = f"{leading.name} in {place}" if leading.kind is Kind.OPERATOR else place
    low, high = sorted(map(abs, (leading.ci_low, leading.ci_high)))
    size = f"{ms(abs(leading.ms))} ms {'more' if leading.ms > 0 else 'less'}"
    cause, interval = f", {subject} takes {size} for each step than in ", f" ({ms(low)} to {ms(high)})."
    return Finding("In ", cell, cause, reference, interval)


def leading_cause(explanation: Explanation) -> Cause | None:
    """Return the largest cause or, if one operator makes up most of that phase, the operator."""
    if not explanation.causes:
        return None
    largest = explanation.causes[0]
    within = (
        each for each in explanation.causes if each.kind is Kind.OPERATOR and each.phase is largest.phase
    )
    return next((each for each in within if each.ms / largest.ms > _MOST_OF_A_PHASE), largest)


def table(explanation: Explanation, name: str, reference_name: str = "") -> list[list[str]]:
    """Return the header, the phases, the whole step, the operators, and what stays unexplained."""
    ms, step = _Milliseconds(explanation), explanation.step
    phases, operators = ([row for row in explanation.rows if row.kind is kind] for kind in Kind)

    def line(row: Row) -> list[str]:
        if not explanation.difference:
            return [row.name, ms(row.time.value), ms.interval(row.time), f"{row.time.value / step.value:.0%}"]
        label = row.name if row.kind is Kind.PHASE else f"{row.name} (in {row.phase})"
        found = Estimate(row.cause.ms, row.cause.ci_low, row.cause.ci_high) if row.cause else None
        return [label, ms(row.reference_time), ms(row.time.value), *ms.difference(found)]

    if explanation.difference:
        names = [reference_name, name] if len(max(name, reference_name, key=len)) <= _LONGEST_HEADING else []
        header = ["ms for each step", *(names or ["reference", "this"]), "difference", "95% interval"]
        before = ms(explanation.reference_step or 0.0)
        whole = [[WHOLE_STEP, before, ms(step.value), *ms.difference(explanation.difference)]]
    else:
        header = ["part of a step", "ms", "95% interval", "share"]
        whole = [[WHOLE_STEP, ms(step.value), ms.interval(step), ""]]
    rest = (
        [["not explained", "", "", *ms.difference(Estimate(explanation.unexplained))]]
        if explanation.causes
        else []
    )
    return [header, *map(line, phases), *whole, *map(line, operators[:_MOST_OPERATORS]), *rest]


def page_table(explained: Explained) -> list[list[tuple[str, str]]]:
    """Return `table` for a narrow screen. The answer comes first, and has its interval in a second line."""
    rows = table(*with_names(explained))
    if explained.explanation.difference:
        return [[(name, ""), (change, ends), (old, ""), (new, "")] for name, old, new, change, ends in rows]
    return [[(name, ""), (time, ends), (share, "")] for name, time, ends, share in rows]


def notes(explanation: Explanation) -> list[str]:
    """Return what the reader of the table should know."""
    texts = [str(note) if note.remedy else f"{note}." for note in explanation.notes]
    if (more := sum(row.kind is Kind.OPERATOR for row in explanation.rows) - _MOST_OPERATORS) > 0:
        texts.append(f"Not shown: {counted(more, 'more operator')} with smaller differences.")
    if explanation.causes:
        texts.append("A part's difference is given only if it stands out from the noise.")
    return texts


def as_text(explanation: Explanation, name: str, reference_name: str = "") -> str:
    header, *rows = table(explanation, name, reference_name)
    lines = [
        printable(headline(explanation, name, reference_name)),
        "",
        table_text(rows, header, left_columns=1),
    ]
    return "\n".join([*lines, *map(printable, notes(explanation))])


def as_markdown(explanation: Explanation, name: str, reference_name: str = "") -> str:
    texts = table(explanation, name, reference_name)
    header, *rows = (f"| {' | '.join(map(escape, row))} |" for row in texts)
    lines = [escape(headline(explanation, name, reference_name)), "", header]
    lines += ["|---|" + "---:|" * (len(texts[0]) - 1), *rows, ""]
    return "\n".join([*lines, *([escape(" ".join(found)), ""] if (found := notes(explanation)) else [])])


def with_names(explained: Explained) -> tuple[Explanation, str, str]:
    """Return the arguments of this module's functions for a cell of a report."""
    cell, reference, explanation = explained
    return explanation, cell.label, reference.label if reference else ""


def _place(phase: Phase, explanation: Explanation) -> str:
    return "the step's own work" if phase is Phase.OTHER and not explanation.is_split else _PLACES[phase]


class _Milliseconds:
    """Writes all times of one explanation with the decimals that give its whole step three or four digits."""

    def __init__(self, explanation: Explanation) -> None:
        self._decimals = max(0, 2 - math.floor(math.log10(explanation.step.value / 3)))

    def __call__(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z,.{self._decimals}f}"

    def interval(self, estimate: Estimate, sign: str = "") -> str:
        return " to ".join(self(end, sign) for end in (estimate.low, estimate.high) if end is not None)

    def difference(self, estimate: Estimate | None) -> list[str]:
        return [self(estimate.value, "+"), self.interval(estimate, "+")] if estimate else ["", ""]
