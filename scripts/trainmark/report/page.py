"""Writes index.html. It is readable as it stands, and holds the data that its script filters and draws."""

import base64
import gzip
from collections.abc import Iterator
from functools import cache

import jinja2
from pydantic_core import to_json

from trainmark import __version__
from trainmark.analysis.measured_cell import CheckVerdict, MeasuredCell, Outcome
from trainmark.analysis.result import Analysis, Section
from trainmark.analysis.why.explanation import explain_all
from trainmark.plan import labels
from trainmark.report import charts, markup, node_map
from trainmark.report.all_dialogs import all_dialogs
from trainmark.report.charts import Chart
from trainmark.report.colours import NEUTRAL, PALETTE
from trainmark.report.columns import page_columns, shared_settings
from trainmark.report.pictures import Picture
from trainmark.report.sentences import (
    comparison_text,
    fastest,
    figures,
    forecast_details,
    nodes,
    remarks,
    why,
    wording,
)
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.report.sentences.findings import Findings, benchmark_findings, calm_comparisons
from trainmark.report.sentences.problems import (
    EXPECTED_TITLE,
    PROBLEMS_TITLE,
    expected_troubles,
    problems,
    setbacks,
)
from trainmark.report.sentences.trust import precision_in_words
from trainmark.schema.columns import WARNINGS_SEPARATOR
from trainmark.schema.run import now
from trainmark.store.tables.csv_lines import csv_lines
from trainmark.system.printable import printable

# The details of more cells would make the page too large, unless they are compressed.
_MOST_PLAIN_DETAILS = 500
# With more axes, or with one, a cell's name says it better than a column for each.
_AXES_IN_COLUMNS = range(2, 9)


def page(analysis: Analysis, drawn: list[tuple[Section, Chart]], pictures: dict[int, Picture]) -> str:
    """Return the page. `pictures` has the drawing for the `id` of each chart that there was space for."""
    benchmarks = [
        _script_data(each, [chart for of, chart in drawn if of is each]) for each in analysis.sections
    ]
    limits = {"bars": charts.MOST_BARS, "panels": charts.MOST_PANELS, "legend": charts.MOST_IN_A_LEGEND}
    limits["withPoints"] = charts.MOST_WITH_POINTS
    for_charts = {"most": limits, "palette": PALETTE, "neutral": NEUTRAL}
    longest_first = sorted(analysis.conformance, key=lambda each: -len(each.checks))
    template = _templates().get_template("index.html")
    return template.render(
        analysis=analysis,
        benchmarks=benchmarks,
        data=_packed({"benchmarks": benchmarks, "dialogs": all_dialogs(analysis), **for_charts}),
        machines=_machines(analysis),
        problems={} if analysis.fleet else problems(analysis),
        setbacks=setbacks(analysis),
        calm_comparisons=calm_comparisons(analysis),
        findings={
            section.name: Findings([], []) if analysis.fleet else benchmark_findings(section)
            for section in analysis.sections
        },
        precision=" ".join(precision_in_words(analysis.rows)),
        warnings=remarks.warnings(analysis),
        expected=expected_troubles(analysis),
        conformance_checks=list(dict.fromkeys(name for each in longest_first for name in each.checks)),
        has_plain_details=len(analysis.rows) <= _MOST_PLAIN_DETAILS,
        picture_of=lambda chart: pictures.get(id(chart)),
        version=__version__,
        written=now()[:16].replace("T", " "),
    )


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmark.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {
        "CheckVerdict": CheckVerdict,
        "EXPECTED_TITLE": EXPECTED_TITLE,
        "Outcome": Outcome,
        "PROBLEMS_TITLE": PROBLEMS_TITLE,
        "comparison_text": comparison_text,
        "fastest": fastest,
        "figures": figures,
        "forecast_details": forecast_details,
        "nodes": nodes,
        "node_map": node_map,
        "wording": wording,
        "why": why,
        "explain_all": explain_all,
        "address": markup.address,
        "with_links": markup.with_links,
        "with_code": markup.with_code,
        "diagnosis_text": diagnosis_text,
        "page_columns": page_columns,
        "shared_settings": shared_settings,
        "tunings": _tunings,
        "worst_first": _worst_first,
        "embedded": lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}",
    }
    return templates


def _worst_first(rows: list[MeasuredCell], worse: dict[MeasuredCell, str]) -> list[tuple[int, MeasuredCell]]:
    """Return the rows with their indices. Of those with the same status, one that has become worse leads."""
    return sorted(enumerate(rows), key=lambda pair: (pair[1].severity, pair[1] not in worse))


def _script_data(section: Section, its_charts: list[Chart]) -> dict[str, object]:
    """Return what the page's script knows of one benchmark."""
    describe = _templates().get_template("details.html").module.details  # type: ignore[attr-defined]
    axes = labels.axes([row.planned for row in section.rows])
    header, *lines = csv_lines(_spreadsheet(section))
    return {
        "name": section.name,
        "cells": [row.id for row in section.rows],
        "labels": [printable(row.label) for row in section.rows],
        "outcomes": [row.outcome for row in section.rows],
        "axes": list(axes.items()),
        "hasAxisColumns": len(axes) in _AXES_IN_COLUMNS,
        "details": [printable(describe(section, row)) for row in section.rows],
        "csv": {"header": header, "lines": lines},
        "charts": its_charts,
    }


def _machines(analysis: Analysis) -> list[str]:
    """Describe each machine on which a run was measured."""
    found = [
        (row.planned.machine, run.record.hardware) for row in analysis.rows for run in row.runs if run.record
    ]
    descriptions = (
        (
            name,
            has.get("cpu"),
            _amount(has.get("cores"), "cores"),
            _amount(has.get("memory_gib"), "GiB"),
            has.get("gpu"),
        )
        for name, has in found
        if has
    )
    return list(dict.fromkeys(", ".join(filter(None, parts)) for parts in descriptions))


def _amount(value: object, unit: str) -> str:
    return f"{value} {unit}" if value else ""


def _tunings(section: Section) -> list[str]:
    records = (record for row in section.rows for record in row.counted.values())
    return sorted({name for record in records for name in record.tuning} - {"left_out"})


def _spreadsheet(section: Section) -> Iterator[list[object]]:
    """Yield the header and a row for each cell, with all its settings and all its metrics, unrounded."""
    settings = list(dict.fromkeys(name for row in section.rows for name in row.planned.columns))
    metrics = list(
        dict.fromkeys([*page_columns(section), *(name for row in section.rows for name in row.estimates)])
    )
    header: list[object] = ["benchmark", "cell", "status", "reason", *settings, "runs"]
    for name in [*metrics, *(["ratio"] if section.ratio_metric else [])]:
        unit = section.units.get(name)
        header += [f"{name} ({unit})" if unit else name, f"{name} ci_low", f"{name} ci_high"]
    yield [*header, *(["reference"] if section.ratio_metric else []), "warnings"]
    for row in section.rows:
        estimates = [row.estimates.get(name) for name in metrics]
        if section.ratio_metric:
            estimates.append(ratio.estimate if (ratio := row.ratios.get(section.ratio_metric)) else None)
        reasons = filter(None, [row.reason, *wording.failed_checks(row, section)])
        yield [
            *(section.name, row.id, row.outcome, "; ".join(reasons)),
            *map(row.planned.columns.get, settings),
            len(row.counted),
            *(value for estimate in estimates for value in estimate or (None, None, None)),
            *([row.reference.id if row.ratios else None] if section.ratio_metric else []),
            WARNINGS_SEPARATOR.join(map(str, row.warnings)),
        ]


def _packed(data: object) -> str:
    text = to_json(data, inf_nan_mode="null", fallback=float)
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()
