"""Each module here has `draw(section)`, which yields the plots of its kind that suit a benchmark."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import matplotlib

from trainmark.common.files import PLOTS, digest
from trainmark.report.plots import breakdown, comparison, elastic, layers, scaling
from trainmark.report.plots.style import RC, Drawing
from trainmark.report.view import Section

_KINDS = [comparison, scaling, breakdown, elastic, layers]


@dataclass(frozen=True)
class Plot:
    svg: Path
    caption: str
    alternative: str


def draw_plots(section: Section) -> list[Plot]:
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [_save(section, drawing) for kind in _KINDS for drawing in kind.draw(section)]


def _save(section: Section, drawing: Drawing) -> Plot:
    name = f"{section.name}-{drawing.name}"
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:160]
    if stem != name or (PLOTS / f"{stem}.svg").exists():
        stem += f"-{digest([name, drawing.caption])[:6]}"
    PLOTS.mkdir(parents=True, exist_ok=True)
    drawing.figure.savefig(PLOTS / f"{stem}.png", dpi=130)
    drawing.figure.set_layout_engine("none")  # it is laid out now, and that takes half the time
    drawing.figure.savefig(PLOTS / f"{stem}.svg", metadata={"Date": None, "Creator": None})
    return Plot(PLOTS / f"{stem}.svg", drawing.caption, drawing.content)
