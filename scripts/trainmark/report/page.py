"""index.html: readable as it stands, with the data from which its script filters, pivots and draws."""

import base64
import gzip
from collections.abc import Iterator

import jinja2
from pydantic_core import to_json

from trainmark import __version__
from trainmark.analysis.result import Analysis, Section
from trainmark.plan import labels
from trainmark.report import charts, markup
from trainmark.report.charts import Chart
from trainmark.report.colours import NEUTRAL, PALETTE
from trainmark.report.pictures import Picture
from trainmark.report.sentences import comparison_text, figures, wording
from trainmark.schema.run import now
from trainmark.store.tables.csv_lines import csv_lines
from trainmark.system.printable import printable

# The details of more cells would make the page too large, unless they are compressed.
_MOST_PLAIN_DETAILS = 500
# With more axes, or with one, a cell's name says it better than a column for each.
_AXES_IN_COLUMNS = range(2, 9)


def page(analysis: Analysis, drawn: list[tuple[Section, Chart]], pictures: dict[int, Picture]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmark.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"wording": wording, "figures": figures, "comparison_text": comparison_text}
    templates.globals |= {"address": markup.address, "linked": markup.linked, "with_code": markup.with_code}
    describe = templates.get_template("details.html").module.details  # type: ignore[attr-defined]
    benchmarks = []
    for section in analysis.sections:
        axes, columns = labels.axes([row.planned for row in section.rows]), section.columns
        header, *lines = csv_lines(_spreadsheet(section, columns))
        benchmarks.append(
            {
                "name": section.name,
                "cells": [row.id for row in section.rows],
                "labels": [printable(row.label) for row in section.rows],
                "outcomes": [row.outcome for row in section.rows],
                "axes": list(axes.items()),
                "hasAxisColumns": len(axes) in _AXES_IN_COLUMNS,
                "details": [printable(describe(section, row)) for row in section.rows],
                "csv": {"header": header, "lines": lines},
                "charts": [chart for of, chart in drawn if of is section],
            }
        )
    limits = {"bars": charts.MOST_BARS, "panels": charts.MOST_PANELS, "legend": charts.MOST_IN_A_LEGEND}
    limits["withPoints"] = charts.MOST_WITH_POINTS
    return templates.get_template("index.html").render(
        analysis=analysis,
        benchmarks=benchmarks,
        data=_packed({"benchmarks": benchmarks, "most": limits, "palette": PALETTE, "neutral": NEUTRAL}),
        has_plain_details=len(analysis.rows) <= _MOST_PLAIN_DETAILS,
        worst_first=lambda rows: sorted(enumerate(rows), key=lambda pair: pair[1].severity),
        picture_of=lambda chart: pictures.get(id(chart)),
        embedded=lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}",
        version=__version__,
        written=now()[:16].replace("T", " "),
    )


def _spreadsheet(section: Section, shown: list[str]) -> Iterator[list[object]]:
    """A row for each cell, with all its settings and all its metrics, unrounded."""
    settings = list(dict.fromkeys(name for row in section.rows for name in row.planned.columns))
    metrics = list(dict.fromkeys([*shown, *(name for row in section.rows for name in row.estimates)]))
    header: list[object] = ["benchmark", "cell", "status", "reason", *settings, "runs"]
    for name in [*metrics, *(["ratio"] if section.ratio_metric else [])]:
        unit = section.units.get(name)
        header += [f"{name} ({unit})" if unit else name, f"{name} ci_low", f"{name} ci_high"]
    yield [*header, "warnings"]
    for row in section.rows:
        estimates = [row.estimates.get(name) for name in metrics]
        if section.ratio_metric:
            estimates.append(ratio.estimate if (ratio := row.ratios.get(section.ratio_metric)) else None)
        yield [
            *(section.name, row.id, row.outcome, "; ".join(filter(None, [row.reason, *row.failed_checks]))),
            *map(row.planned.columns.get, settings),
            len(row.counted),
            *(value for estimate in estimates for value in estimate or (None, None, None)),
            " | ".join(row.warnings),
        ]


def _packed(data: object) -> str:
    text = to_json(data, inf_nan_mode="null", fallback=float)
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()
