"""What all plots share."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

MARKERS = "osD^vPX*"
# The parts of a bar are told apart by lightness, so that none is taken for a series.
PART_COLOURS = ["#c9ced6", "#3e3a5c", "#8f88b8", "#882255"]
INK, NEUTRAL = "#1f2933", "#7b8794"
WIDTH = 9.0
MOST_ROWS = 40
RC: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa5b1",
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "trainmark",
}


@dataclass(frozen=True)
class Drawing:
    name: str
    figure: Figure
    caption: str
    # Its numbers in words, for those who cannot see it.
    content: str


def row_chart(names: Sequence[str], label: str, values: Sequence[str] = (), legend: bool = False) -> Axes:
    """Axes with a row for each name from the top, and each row's value written in a column on the right."""
    wrapped = [textwrap.fill(name, 52, max_lines=3, placeholder="…") for name in names]
    lines = max(name.count("\n") + 1 for name in wrapped)
    axes = Figure(figsize=(WIDTH, (1.05 if legend else 0.7) + len(names) * (0.13 + 0.17 * lines))).subplots()
    axes.set_yticks(range(len(names)), wrapped)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(textwrap.fill(label, 60))
    axes.locator_params(axis="x", nbins=6)
    axes.grid(axis="x")
    if values:
        column = axes.secondary_yaxis("right")
        column.set_yticks(range(len(names)), values)
        column.spines["right"].set_visible(False)
        column.tick_params(axis="y", length=0)
    return axes


def stack(axes: Axes, parts: Mapping[str, Sequence[float]], colours: Sequence[str] = PART_COLOURS) -> None:
    left = [0.0] * len(next(iter(parts.values())))
    for (name, widths), colour in zip(parts.items(), colours, strict=False):
        axes.barh(range(len(left)), widths, left=left, height=0.68, color=colour, label=name)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    axes.set_xlim(0, 1.05 * max(left) or 1)
    figure_of(axes).legend(loc="outside upper right", ncols=len(parts))


def figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def listed(names: Sequence[str], values: Sequence[str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in zip(names, values, strict=True)) + "."


def first_of(shown: int, total: int, what: str = "cells") -> str:
    return f" These are the first {shown} of {total} {what}; the table has all." if total > shown else ""


def line_chart(lines: int, x_label: str, y_label: str) -> Axes:
    """Call `legend_below` when the lines are drawn."""
    axes = Figure(figsize=(WIDTH, 3.2 + 0.12 * lines)).subplots()
    axes.set(xlabel=x_label, ylabel=textwrap.fill(y_label, 30))
    axes.grid(axis="y")
    return axes


def legend_below(axes: Axes, names: Sequence[str], handles: Sequence[Any]) -> None:
    # Given outright, since matplotlib would drop a name that starts with an underscore.
    texts = [textwrap.fill(f" {name}", 48, max_lines=2, placeholder="…") for name in names]
    figure_of(axes).legend(handles, texts, loc="outside lower center", ncols=2)
