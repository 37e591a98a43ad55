"""Each module here has `draw(section)`, which yields the plots of its kind that suit a benchmark."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import matplotlib

from trainmark.report.plots import (
    breakdown,
    comparison,
    elastic,
    history,
    layers,
    learning,
    memory,
    ratios,
    scaling,
    steps,
)
from trainmark.report.plots.style import RC, Drawing
from trainmark.report.view import Section
from trainmark.schema.files import PLOTS, digest

_KINDS = [comparison, scaling, ratios, breakdown, elastic, learning, layers, history, steps, memory]
# Keeps the page small enough for an e-mail.
_MOST_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Plot:
    svg: Path
    caption: str
    alternative: str


def draw_plots(sections: list[Section]) -> dict[str, list[Plot]]:
    """Kind by kind, so that if space runs out each benchmark has its most telling plots."""
    plots: dict[str, list[Plot]] = {section.name: [] for section in sections}
    drawings = ((section, each) for kind in _KINDS for section in sections for each in kind.draw(section))
    used = 0
    with matplotlib.rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for section, drawing in drawings:
            plots[section.name].append(plot := _save(section, drawing))
            if (used := used + plot.svg.stat().st_size) > _MOST_BYTES:
                break
    return plots


def _save(section: Section, drawing: Drawing) -> Plot:
    name = f"{section.name}-{drawing.name}"
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:160]
    if stem != name or (PLOTS / f"{stem}.svg").exists():
        stem += f"-{digest([name, drawing.caption])[:6]}"
    drawing.figure.savefig(PLOTS / f"{stem}.png", dpi=130)
    drawing.figure.set_layout_engine("none")  # it is laid out now, and that takes half the time
    drawing.figure.savefig(PLOTS / f"{stem}.svg", metadata={"Date": None, "Creator": None})
    return Plot(PLOTS / f"{stem}.svg", drawing.caption, drawing.content)
