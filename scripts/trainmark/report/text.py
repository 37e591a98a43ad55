"""Writes a report as Markdown, and as text for the terminal."""

from collections.abc import Sequence
from itertools import islice
from textwrap import indent

from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.result import Analysis, Fleet, Section
from trainmark.analysis.why.explanation import explain_all
from trainmark.report.columns import short_columns, unpaired_ratio_metric
from trainmark.report.markdown_text import escape
from trainmark.report.sentences import (
    comparison_text,
    figures,
    forecast_details,
    nodes,
    remarks,
    why,
    wording,
)
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.report.sentences.fastest import PASTE_HEADING, settings_to_paste
from trainmark.report.sentences.findings import answers, benchmark_findings
from trainmark.report.sentences.problems import (
    EXPECTED_TITLE,
    PROBLEMS_TITLE,
    Problem,
    expected_troubles,
    problems,
)
from trainmark.report.sentences.trust import precision_in_words
from trainmark.report.terminal.table import fitted_table_text
from trainmark.schema.status import Status

_MOST_ROWS = 40
_MOST_ALIKE = 4
_MOST_EXPLANATIONS = 5
_LOG_LINES = 6


def markdown(analysis: Analysis) -> str:
    if analysis.fleet:
        return _fleet_markdown(analysis.fleet)
    lines = ["# trainmark report", "", _outcome(analysis), ""]
    precision = " ".join(precision_in_words(analysis.rows))
    if wrong := problems(analysis):
        lines += [f"## {PROBLEMS_TITLE}", ""]
    for heading, its_problems in wrong.items():
        lines += [f"### {heading}", "", *_problems_markdown(its_problems), ""]
    lines += map(comparison_markdown, analysis.comparisons)
    for title, gather in (("Warnings", remarks.warnings), (EXPECTED_TITLE, expected_troubles)):
        if found := gather(analysis):
            lines += [f"## {title}", "", *_bullets(found)]
    for section in analysis.sections:
        lines += [f"## {escape(section.name)}", "", *_bullets(benchmark_findings(section).all)]
        for settings in settings_to_paste(section):
            lines += [escape(PASTE_HEADING), "", indent(settings, "    "), ""]
        lines += _markdown_table(_table(section, section.ratio_metric), _MOST_ROWS)
        notes = [wording.pairing_method(section), wording.scaling_method(section), *_diagnoses(section)]
        lines += _bullets(list(filter(None, notes)))
        if section.forecasts:
            table = forecast_details.table(forecast_details.rows(section))
            lines += [
                "### Forecast",
                "",
                *_markdown_table(table, _MOST_ROWS),
                forecast_details.table_note(section),
                "",
            ]
        explained = section.against_old or explain_all(section.rows)
        lines += [why.as_markdown(*why.with_names(each)) for each in islice(explained, _MOST_ROWS)]
    if analysis.conformance:
        lines += ["## Conformance", "", *_bullets(_conformance(analysis))]
    return "\n".join([*lines, f"Values are means over n runs, with 95% intervals. {precision}".strip(), ""])


def _problems_markdown(found: list[Problem]) -> list[str]:
    lines = []
    for problem in found[:_MOST_ROWS]:
        text = str(problem.finding)
        if problem.last_words:
            text = f"{text.removesuffix('.')}. Its log ends with: {problem.last_words}"
        lines.append(f"- {escape(text)}")
        lines += (f"    - {escape(each)}" for each in _under(problem))
    return lines + [f"- {text}" for text in _rest(found, _MOST_ROWS)]


def _fleet_markdown(fleet: Fleet) -> str:
    lines = ["# trainmark report", "", escape(nodes.outcome(fleet)), "", *_bullets(nodes.findings(fleet))]
    for kind, table in nodes.probe_tables(fleet):
        lines += [f"## {escape(kind)}", "", *_markdown_table(table, _MOST_ROWS)]
    return "\n".join([*lines, nodes.METHOD, ""])


def comparison_markdown(comparison: Comparison, most_rows: int = _MOST_ROWS) -> str:
    outcome = f"{comparison.title}: {comparison_text.outcome(comparison)}"
    lines = [f"## {escape(comparison_text.verdict(comparison))}", "", escape(outcome), ""]
    if comparison.changes:
        lines += _markdown_table(comparison_text.table(comparison), most_rows)
        if remedies := comparison_text.remedies(comparison):
            lines += ["Not tested:", "", *_bullets(remedies)]
        lines += ["What differs between the two:", "", *_bullets(comparison_text.differences(comparison))]
    if comparison.warnings:
        lines += ["Warnings:", "", *_bullets(list(map(str, comparison.warnings)))]
    return "\n".join(lines)


def _markdown_table(table: list[list[str]], most_rows: int) -> list[str]:
    header, *rows = (f"| {' | '.join(map(escape, row))} |" for row in table[: 1 + most_rows])
    more = [f"And {len(table) - 1 - most_rows} more in index.html.", ""] if len(table) > 1 + most_rows else []
    return [header, "|---|---|" + "---:|" * (len(table[0]) - 2), *rows, "", *more]


def _under(problem: Problem) -> list[str]:
    return _first([*filter(None, [problem.since]), *problem.others], _MOST_ALIKE)


def _bullets(texts: Sequence[object]) -> list[str]:
    return [*(f"- {escape(text)}" for text in _first(texts, _MOST_ROWS)), ""] if texts else []


def _first(items: Sequence[object], most: int) -> list[str]:
    return [*map(str, items[:most]), *_rest(items, most)]


def _rest(items: Sequence[object], most: int) -> list[str]:
    return [f"and {len(items) - most:,} more in the report"] if items[most:] else []


def terminal(analysis: Analysis) -> str:
    if analysis.fleet:
        return _fleet_text(analysis.fleet)
    if analysis.is_checking:
        return "\n".join(
            [*_conformance(analysis), "", _objections(analysis).strip() or "Conformance passed."]
        )
    blocks = [_section_lines(section) + _winners_settings(section) for section in analysis.sections]
    explained = (each for section in analysis.sections for each in explain_all(section.rows))
    blocks += ([why.as_text(*why.with_names(each))] for each in islice(explained, _MOST_EXPLANATIONS))
    blocks.append([f"{each.title}: {comparison_text.outcome(each)}" for each in analysis.comparisons])
    for gather in (expected_troubles, remarks.warnings):
        blocks.append(_first([f"* {remark}" for remark in gather(analysis)], _MOST_ROWS))
    # What is wrong comes last, since the end of the output is what stays on the screen.
    for heading, found in problems(analysis).items():
        blocks.append([f"{heading}:", *_first(list(map(_problem_text, found)), _MOST_ROWS)])
    return "\n\n".join([*("\n".join(block) for block in blocks if block), _outcome(analysis)])


def _fleet_text(fleet: Fleet) -> str:
    blocks = [
        f"{kind}\n{fitted_table_text(rows, header, left_columns=2)}"
        for kind, (header, *rows) in nodes.probe_tables(fleet)
    ]
    blocks.append("\n".join(f"* {text}" for text in _first(nodes.findings(fleet), _MOST_ROWS)))
    return "\n\n".join(filter(None, [*blocks, nodes.outcome(fleet), nodes.how_to_exclude(fleet)]))


def _section_lines(section: Section) -> list[str]:
    ratio_metric = section.ratio_metric or unpaired_ratio_metric(section)
    header, *rows = _table(section, ratio_metric)
    found = answers(section)
    if len(section.troubled) == len(section.rows) and not (short_columns(section) or found or section.checks):
        return []  # the causes below say it all
    lines = [fitted_table_text(rows[:_MOST_ROWS], header=[section.name, *header[1:]], left_columns=2)]
    if more := rows[_MOST_ROWS:]:
        lines.append(f"and {len(more):,} more in the report")
    if section.compares_machines:
        lines.append(wording.pairing_method(section))
    elif section.ratio_metric:
        lines.append("The cells took turns. Their own intervals include the machine's drift; ratios do not.")
    elif ratio_metric:
        lines.append(wording.unpaired_method(section, ratio_metric))
    return lines + [f"* {text}" for text in _first([*found, *_diagnoses(section)], _MOST_ROWS)]


def _winners_settings(section: Section) -> list[str]:
    """Indent them as the keys of a benchmark usually are."""
    return [f"{PASTE_HEADING}\n{indent(settings, '    ')}" for settings in settings_to_paste(section)]


def _problem_text(problem: Problem) -> str:
    lines = [f"* {problem.finding}", *(f"  {text}" for text in _under(problem))]
    if run := problem.run:
        lines.append(f"  {wording.before_log_path(run)} {run.log}{':' if run.log_tail else '.'}")
        lines += wording.end_of_log(run, _LOG_LINES)
    return "\n".join(lines)


def _outcome(analysis: Analysis) -> str:
    return f"{wording.tally(analysis)}.{_objections(analysis)}"


def _objections(analysis: Analysis) -> str:
    return f" Not passed: {', '.join(map(str, analysis.objections))}." if analysis.objections else ""


def _conformance(analysis: Analysis) -> list[str]:
    return [
        f"{each.strategy} on {each.where}: {each.status}, {each.reason or f'{len(each.checks)} checks'}"
        for each in analysis.conformance
    ]


def _table(section: Section, ratio_metric: str) -> list[list[str]]:
    """Return the header and the rows. A table that will be cut starts with its worst rows."""
    # The cells that a search has skipped would bury its winner. They are counted below, with their reasons.
    shown = [row for row in section.rows if not (row.planned.fastest and row.status is Status.SKIPPED)]
    metrics, is_cut = short_columns(section), len(shown) > _MOST_ROWS
    rows = [
        [
            row.label,
            row.outcome,
            str(len(row.counted) or ""),
            *(figures.figure(row, m) for m in metrics),
            *([wording.ratio_figure(row, section, ratio_metric)] if ratio_metric else []),
        ]
        for row in (sorted(shown, key=lambda row: row.severity) if is_cut else shown)
    ]
    headings = [wording.heading(metric, section) for metric in metrics]
    return [
        ["cell", "status", "n", *headings, *([wording.ratio_heading(section)] if ratio_metric else [])],
        *rows,
    ]


def _diagnoses(section: Section) -> list[str]:
    return [f"{row.label}: {diagnosis_text(row)}" for row in section.rows if row.diagnosis]
