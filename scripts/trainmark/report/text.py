"""The summary as Markdown, and for the terminal."""

import re

from trainmark.report import wording
from trainmark.report.view import Section, View

_MOST_TERMINAL_ROWS = 40


def markdown(view: View) -> str:
    lines = ["# trainmark report", "", _outcome(view), ""]
    for section in view.sections:
        header, *rows = (f"| {' | '.join(map(_escape, row))} |" for row in _table(section))
        rule = "|---|---|" + "---:|" * (1 + len(section.short_columns))
        lines += [f"## {_escape(section.name)}", "", header, rule, *rows, ""]
        if remarks := [wording.scaling_method(section)] * bool(section.series) + _remarks(section):
            lines += [*(f"- {_escape(remark)}" for remark in remarks), ""]
    if view.conformance:
        lines += ["## Conformance", "", *(f"- {_escape(line)}" for line in _conformance(view)), ""]
    return "\n".join([*lines, "Values are means over n runs, with 95% intervals.", ""])


def terminal(view: View) -> str:
    if view.is_checking:
        return "\n".join([*_conformance(view), "", _objections(view).strip() or "Conformance passed."])
    lines = []
    for section in view.sections:
        table = _table(section)
        shown = table[: 1 + _MOST_TERMINAL_ROWS]
        shown[0][0] = section.name
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        for row in [shown[0], ["-" * width for width in widths], *shown[1:]]:
            cells = (f"{text:{'<' if i < 2 else '>'}{widths[i]}}" for i, text in enumerate(row))
            lines.append("  ".join(cells).rstrip())
        if len(table) > len(shown):
            lines.append(f"and {len(table) - len(shown)} more in the report")
        lines += [*(f"* {remark}" for remark in _remarks(section)[:_MOST_TERMINAL_ROWS]), ""]
    return "\n".join([*lines, _outcome(view)])


def _outcome(view: View) -> str:
    return f"{view.tally}.{_objections(view)}"


def _objections(view: View) -> str:
    return f" Not passed: {', '.join(view.objections)}." if view.objections else ""


def _conformance(view: View) -> list[str]:
    return [
        f"{each.strategy} on {each.where}: {each.status}, {each.reason or f'{len(each.checks)} checks'}"
        for each in view.conformance
    ]


def _table(section: Section) -> list[list[str]]:
    metrics = section.short_columns
    rows = [
        [
            row.label,
            row.cell.status,
            str(len(row.cell.counted) or ""),
            *(wording.figure(row, m) for m in metrics),
        ]
        for row in section.rows
    ]
    return [["cell", "status", "n", *(wording.heading(metric, section) for metric in metrics)], *rows]


def _remarks(section: Section) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for row in section.troubled:
        reasons.setdefault(f"{row.cell.status}: {row.cell.reason}", []).append(row.label)
    diagnoses = [f"{row.label}: {row.diagnosis.text}" for row in section.rows if row.diagnosis]
    return diagnoses + [
        wording.about(cells, section) + text for text, cells in (reasons | section.notices).items()
    ]


def _escape(text: str) -> str:
    return re.sub(r"([\\`*|<>$&~]|\](?=\()|(?<![A-Za-z0-9])_)", r"\\\1", " ".join(text.split()))
