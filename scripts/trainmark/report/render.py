"""Draws what analysis has decided: index.html, summary.md and the plots."""

import base64
from pathlib import Path

import jinja2

from trainmark import __version__
from trainmark.report import text
from trainmark.report.colours import assign_colours
from trainmark.report.plots import draw_plots
from trainmark.schema import wording
from trainmark.schema.analysis import Analysis
from trainmark.schema.files import INDEX_HTML, SUMMARY_MD
from trainmark.schema.run import now


def render(analysis: Analysis) -> dict[Path, str | bytes]:
    """The contents of each file."""
    assign_colours(analysis.sections)
    plots, files = draw_plots(analysis.sections)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmark.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("index.html").render(
        analysis=analysis,
        plots=plots,
        embed=lambda plot: f"data:image/svg+xml;base64,{base64.b64encode(plot.svg).decode()}",
        wording=wording,
        version=__version__,
        written=now()[:16].replace("T", " "),
    )
    return {**files, INDEX_HTML: page, SUMMARY_MD: text.markdown(analysis)}
