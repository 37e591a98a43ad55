"""Renders the results of the analysis: index.html, summary.md and the plots."""

from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from trainmark.analysis.result import Analysis
from trainmark.report import text
from trainmark.report.page import page
from trainmark.report.pictures import draw_pictures
from trainmark.report.plots import all_charts
from trainmark.schema.files import EXCLUDE_TXT, INDEX_HTML, SUMMARY_MD
from trainmark.system.printable import printable


def render(analysis: Analysis) -> dict[Path, str | bytes]:
    """Return the contents of each file, by its path."""
    if fleet := analysis.fleet:
        bad = ",".join(fleet.acceptance.bad_hosts)
        return {
            EXCLUDE_TXT: bad and f"{bad}\n",
            INDEX_HTML: printable(page(analysis, [], {})),
            SUMMARY_MD: printable(text.markdown(analysis)),
        }
    charts = [(section, _with_printable_text(chart)) for section, chart in all_charts(analysis.sections)]
    pictures, files = draw_pictures(charts)
    return {
        **files,
        INDEX_HTML: printable(page(analysis, charts, pictures)),
        SUMMARY_MD: printable(text.markdown(analysis)),
    }


def _with_printable_text(part: Any) -> Any:
    """Copy a chart, or a part of one, without control characters, which would make its SVG invalid."""
    if part is None or isinstance(part, (float, int)):
        return part
    if isinstance(part, str):
        return printable(part)
    if isinstance(part, list):
        return list(map(_with_printable_text, part))
    if isinstance(part, tuple):
        return getattr(type(part), "_make", tuple)(map(_with_printable_text, part))
    if isinstance(part, dict):
        return dict(map(_with_printable_text, part.items()))
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{name: _with_printable_text(each) for name, each in vars(part).items()})
    return part
