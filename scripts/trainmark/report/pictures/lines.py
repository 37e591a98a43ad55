"""Draws panels of lines, with one legend."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from trainmark.report.charts import (
    MOST_IN_A_LEGEND,
    MOST_WITH_POINTS,
    WIDTH_INCHES,
    Line,
    LineChart,
    Panel,
    fitted_range,
    panels_to_draw,
)
from trainmark.report.colours import FAILED, INK, NEUTRAL

_MARKERS = "osD^"
_MOST_MARKERS, _MOST_IN_WORDS, _CHARACTERS_OF_ALL_TICKS = 20, 40, 90
_STYLES: dict[str, dict[str, Any]] = {
    "plain": {"linewidth": 1.8, "zorder": 3},
    "guide": {"linestyle": ":", "linewidth": 1, "color": NEUTRAL},
    "bound": {"linestyle": "--", "linewidth": 1.2, "color": FAILED, "marker": "_", "markersize": 16},
    "forecast": {"linestyle": "--", "marker": "o", "markerfacecolor": "white", "markevery": slice(1, None)},
}


def draw(chart: LineChart) -> tuple[Figure, list[str]]:
    """Return the figure, and its numbers in words."""
    panels = chart.panels[: panels_to_draw(len(chart.panels))]
    measured = [line for panel in panels for line in panel.lines if line.style == "measured"]
    labels = list(dict.fromkeys(line.label for line in measured))
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows, named = math.ceil(len(panels) / columns), labels if len(labels) <= MOST_IN_A_LEGEND else []
    figure = Figure(figsize=(WIDTH_INCHES, 1.4 + 2.1 * rows + 0.12 * len(named)))
    legend: dict[str, Artist] = {}
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, number + 1)
        is_crowded = len(measured) > MOST_WITH_POINTS and not named
        if is_crowded:
            _draw_many_lines(axes, [line for line in panel.lines if line.style == "measured"])
        for line in (each for each in panel.lines if not is_crowded or each.style != "measured"):
            artist = _draw_line(axes, line, labels.index(line.label) if line.style == "measured" else 0)
            if line.label and (line.style != "measured" or named):
                legend.setdefault(line.label, artist)
        _label_axes(axes, chart, panel, columns)
    if chart.shares_y:
        ends = [end for axes in figure.axes for end in axes.get_ylim()]
        for axes in figure.axes:
            axes.set_ylim(min(ends), max(ends))
    share = f", in {len(panels)} of {len(chart.panels):,} plots" if chart.panels[len(panels) :] else ""
    figure.suptitle(textwrap.fill(chart.title + share, 100), fontsize=11)
    # Given outright, since matplotlib would drop a name that starts with an underscore.
    texts = [textwrap.fill(f" {label}", 48) for label in legend]
    per_row = 4 if max(map(len, texts), default=0) < 24 else 2
    if legend:
        figure.legend(list(legend.values()), texts, loc="outside lower center", ncols=per_row)
    return figure, [line.points[-1].text for line in measured[:_MOST_IN_WORDS]]


def _draw_many_lines(axes: Axes, lines: list[Line]) -> None:
    """Draw very many lines at once, as one line with gaps for each colour."""
    for colour in dict.fromkeys(line.colour for line in lines):
        alike = [[point[:2] for point in line.points] for line in lines if line.colour == colour]
        x, y = np.array([pair for pairs in alike for pair in (*pairs, (np.nan, np.nan))]).T
        axes.plot(x, y, color=colour or INK, linewidth=0.8)
        if lone := [pairs[0] for pairs in alike if len(pairs) == 1]:
            axes.plot(*zip(*lone, strict=True), ".", color=colour or INK, markersize=2)


def _draw_line(axes: Axes, line: Line, number: int) -> Artist:
    x, y, low, high = np.array([point[:4] for point in line.points], dtype=float).T
    if line.style == "span":
        return axes.axvspan(x[0], x[-1], color=NEUTRAL, alpha=0.2, linewidth=0)
    if line.style == "failed":
        at_the_foot = axes.get_xaxis_transform()
        return axes.plot(x, y + 0.04, "x", color=FAILED, markersize=5, transform=at_the_foot)[0]
    style: dict[str, Any] = {"color": line.colour or INK} | _STYLES.get(line.style, {})
    if line.style == "forecast":
        axes.fill_between(x, low, high, color=line.colour, alpha=0.15, linewidth=0)
    if line.style == "measured":
        marker, size = _MARKERS[number % len(_MARKERS)], 4.5 if len(x) <= _MOST_MARKERS else 2
        style |= {"marker": marker, "markersize": size, "linewidth": 1.3}
        if not np.isnan(low).all():
            ends = np.array([[x, low], [x, high], np.full((2, len(x)), np.nan)]).transpose(1, 2, 0)
            axes.plot(ends[0].ravel(), ends[1].ravel(), "_-", color=line.colour, linewidth=1)
    return axes.plot(x, y, **style)[0]


def _label_axes(axes: Axes, chart: LineChart, panel: Panel, columns: int) -> None:
    axes.set(title=textwrap.fill(panel.title, 100 // columns), xlabel=chart.x_label)
    axes.grid(axis="y")
    if chart.has_log_x:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if ticks := panel.ticks or chart.ticks:
        texts = ["\n".join(textwrap.fill(part, 16) for part in text.split("\n")) for _, text in ticks]
        gap = 4 if panel.ticks else 1  # dates that nearly touch read as one
        needed = len(texts) * (gap + max(len(part) for text in texts for part in text.split("\n")))
        every = -math.ceil(needed * columns / _CHARACTERS_OF_ALL_TICKS)  # backwards, to keep the last
        axes.set_xticks([x for x, _ in ticks][::every], texts[::every])
    if panel.has_log_y:
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter("{x:,g}")
    elif not panel.starts_at_zero:
        axes.set_ylim(
            fitted_range([p for line in panel.lines if line.style != "failed" for p in line.points])
        )
        axes.yaxis.set_major_formatter("{x:,.10g}")
        axes.set_xlim(ticks[0][0] - 0.5 - len(ticks) / 50, ticks[-1][0] + 0.5 + len(ticks) / 50)
    else:
        axes.set_ylim(min(0, *(p.y for line in panel.lines for p in line.points)), 1.05 * axes.get_ylim()[1])
