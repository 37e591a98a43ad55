"""Writes index.html, summary.md and the plots."""

import base64
from pathlib import Path

import jinja2

from trainmark import __version__
from trainmark.common import store
from trainmark.common.files import INDEX_HTML, PLOTS, SUMMARY_MD, write_atomically
from trainmark.common.handover import Conclusion
from trainmark.report import text, wording
from trainmark.report.plots import Plot, draw_plots
from trainmark.report.view import load_view


def render_report(scratch: Path) -> None:
    view = load_view(scratch)
    for outdated in [*PLOTS.glob("*.svg"), *PLOTS.glob("*.png")]:
        outdated.unlink()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainmark.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("index.html").render(
        view=view,
        plots={section.name: draw_plots(section) for section in view.sections},
        embed=_embed,
        wording=wording,
        log_path=store.log_path,
        version=__version__,
        written=store.now()[:16].replace("T", " "),
    )
    write_atomically(INDEX_HTML, page)
    write_atomically(SUMMARY_MD, text.markdown(view))
    Conclusion(text=text.terminal(view), passed=not view.objections).write(scratch)


def _embed(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(plot.svg.read_bytes()).decode()}"
