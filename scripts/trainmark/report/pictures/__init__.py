"""Draws charts with matplotlib, for reports/plots/ and for readers without JavaScript."""

import io
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.layout_engine import ConstrainedLayoutEngine

from trainmark.analysis.result import Section
from trainmark.report.charts import BarChart, Chart, LineChart
from trainmark.report.pictures import bars, lines
from trainmark.schema.files import PLOTS
from trainmark.system.file_contents import digest

# Keeps the page small enough for an e-mail.
_MOST_BYTES = 4 * 2**20
_DPI = 130
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa5b1",
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.labelsize": 10,
    "svg.hashsalt": "trainmark",
}


class Picture(NamedTuple):
    svg: bytes
    # Its numbers in words, for those who cannot see it.
    alternative: str


def draw_pictures(charts: Iterable[tuple[Section, Chart]]) -> tuple[dict[int, Picture], dict[Path, bytes]]:
    """Draw the charts while there is space. Return the picture for each chart's `id`, and the files."""
    pictures: dict[int, Picture] = {}
    files: dict[Path, bytes] = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for section, chart in charts:
            name = f"{section.name}-{chart.name}"
            stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:160]
            if stem != name or PLOTS / f"{stem}.svg" in files:
                stem += f"-{digest([name, chart.title])[:6]}"
            png, pictures[id(chart)] = _draw(chart)
            files |= {PLOTS / f"{stem}.png": png, PLOTS / f"{stem}.svg": pictures[id(chart)].svg}
            if sum(len(picture.svg) for picture in pictures.values()) > _MOST_BYTES:
                break
    return pictures, files


def _draw(chart: Chart) -> tuple[bytes, Picture]:
    assert isinstance(chart, BarChart | LineChart)
    figure, words = bars.draw(chart) if isinstance(chart, BarChart) else lines.draw(chart)
    png, svg = io.BytesIO(), io.BytesIO()
    figure.set_dpi(_DPI)
    # A figure that has a layout engine would be laid out, and drawn twice, for each file.
    ConstrainedLayoutEngine().execute(figure)
    figure.savefig(png, format="png", dpi=_DPI)
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return png.getvalue(), Picture(svg.getvalue(), f"{chart.title}. {'; '.join(words)}.")
