"""The summary as Markdown, and for the terminal."""

import re

from trainmark.report import wording
from trainmark.report.findings import benchmark_findings, overall_findings
from trainmark.report.view import Section, View
from trainmark.schema.handover import Comparison

_MOST_ROWS = 40


def markdown(view: View) -> str:
    lines = ["# trainmark report", "", _outcome(view), ""]
    lines += _bullets(overall_findings(view))
    for comparison in view.comparisons:
        lines.append(comparison_markdown(comparison))
    for section in view.sections:
        lines += [f"## {_escape(section.name)}", "", *_bullets(benchmark_findings(section))]
        lines += _markdown_table(_table(section), _MOST_ROWS)
        lines += _bullets([wording.scaling_method(section)] * bool(section.series) + _remarks(section))
    if view.conformance:
        lines += ["## Conformance", "", *_bullets(_conformance(view))]
    return "\n".join([*lines, "Values are means over n runs, with 95% intervals.", ""])


def comparison_markdown(comparison: Comparison, most_rows: int = _MOST_ROWS) -> str:
    lines = [f"## {_escape(comparison.title)}", "", _escape(wording.comparison_outcome(comparison)), ""]
    if comparison.changes:
        lines += _markdown_table(wording.comparison_table(comparison), most_rows)
        lines += [
            "What differs between the two:",
            "",
            *_bullets(comparison.differences or ["nothing that was recorded"]),
        ]
    if comparison.warnings:
        lines += ["Warnings:", "", *_bullets(comparison.warnings)]
    return "\n".join(lines)


def _markdown_table(table: list[list[str]], most_rows: int) -> list[str]:
    header, *rows = (f"| {' | '.join(map(_escape, row))} |" for row in table[: 1 + most_rows])
    more = [f"And {len(table) - 1 - most_rows} more in index.html.", ""] * (len(table) > 1 + most_rows)
    return [header, "|---|---|" + "---:|" * (len(table[0]) - 2), *rows, "", *more]


def _bullets(texts: list[str]) -> list[str]:
    return [*(f"- {_escape(text)}" for text in texts[:_MOST_ROWS]), ""] if texts else []


def terminal(view: View) -> str:
    if view.is_checking:
        return "\n".join([*_conformance(view), "", _objections(view).strip() or "Conformance passed."])
    lines = []
    for section in view.sections:
        table = _table(section)
        shown = table[: 1 + _MOST_ROWS]
        shown[0][0] = section.name
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        for row in [shown[0], ["-" * width for width in widths], *shown[1:]]:
            cells = (f"{text:{'<' if i < 2 else '>'}{widths[i]}}" for i, text in enumerate(row))
            lines.append("  ".join(cells).rstrip())
        if len(table) > len(shown):
            lines.append(f"and {len(table) - len(shown)} more in the report")
        lines += [*(f"* {remark}" for remark in _remarks(section)[:_MOST_ROWS]), ""]
    for comparison in view.comparisons:
        lines.append(f"{comparison.title}: {wording.comparison_outcome(comparison)}")
        lines += [f"* {wording.regression(change)}" for change in comparison.regressions[:_MOST_ROWS]]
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
    reasons = {": ".join(trouble): [row.label for row in rows] for trouble, rows in section.troubles.items()}
    failed = [(row, check) for row, check in section.checks if check.verdict == "failed"]
    return [
        *(f"{row.label}: check failed: {wording.check(check, section)}" for row, check in failed),
        *section.alerts,
        *(f"{row.label}: {row.diagnosis.text}" for row in section.rows if row.diagnosis),
        *(wording.about(cells, section) + text for text, cells in (reasons | section.notices).items()),
    ]


def _escape(text: str) -> str:
    return re.sub(r"([\\`*|<>$&~#@]|^[-+=]|\](?=\()|(?<![A-Za-z0-9])_)", r"\\\1", " ".join(text.split()))
