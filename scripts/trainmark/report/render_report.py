"""Writes index.html, summary.md and the plots."""

import base64
from pathlib import Path

import jinja2

from trainmark import __version__
from trainmark.report import text, wording
from trainmark.report.findings import benchmark_findings, overall_findings
from trainmark.report.load import load_view
from trainmark.report.plots import Plot, draw_plots
from trainmark.schema.files import INDEX_HTML, PLOTS, SUMMARY_MD, write_atomically
from trainmark.schema.handover import Conclusion
from trainmark.schema.run import now


def render_report(scratch: Path) -> None:
    view = load_view(scratch)
    PLOTS.mkdir(parents=True, exist_ok=True)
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
        plots=draw_plots(view.sections),
        findings_of=benchmark_findings,
        overall=overall_findings(view),
        embed=_embed,
        wording=wording,
        version=__version__,
        written=now()[:16].replace("T", " "),
    )
    write_atomically(INDEX_HTML, page)
    write_atomically(SUMMARY_MD, text.markdown(view))
    Conclusion(text=text.terminal(view), passed=not view.objections).write(scratch)


def _embed(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(plot.svg.read_bytes()).decode()}"
