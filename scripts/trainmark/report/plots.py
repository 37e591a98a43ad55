"""Comparison and scaling plots."""

import re
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation, Transform

from trainmark.analysis.intervals import Estimate
from trainmark.common import labels
from trainmark.common.files import PLOTS, digest
from trainmark.report import wording
from trainmark.report.view import Row, Section

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999"]
_MARKERS = "osD^vPX*"
_INK = "#1f2933"
_WIDTH = 9.0
_SHIFT_INCHES = 0.07
_MOST_BARS = 40
_MOST_METRICS = 4
_MOST_LAYER_PLOTS = 12
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa5b1",
    "grid.color": "#e4e7eb",
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "trainmark",
}


@dataclass(frozen=True)
class Plot:
    svg: Path
    caption: str


def draw_plots(section: Section) -> list[Plot]:
    plots = []
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for metric in section.main_metrics[:_MOST_METRICS]:
            rows = [row for row in section.rows if metric in row.estimates]
            caption = f"Mean {wording.heading(metric, section)} with its 95% interval; dots are single runs."
            if len(rows) > _MOST_BARS:
                caption += f" These are the first {_MOST_BARS} of {len(rows)} cells; the table has all."
            figure = _comparison(section, rows[:_MOST_BARS], metric)
            plots.append(_save(figure, f"{section.name}-{metric}-comparison", caption))
        if section.series:
            caption = f"Scaling, with 95% intervals. {wording.scaling_method(section)}"
            if len(section.series) > len(_COLOURS):
                caption += f" These are the first {len(_COLOURS)} of {len(section.series)} series."
            plots.append(_save(_scaling(section), f"{section.name}-scaling", caption))
        for row in [row for row in section.rows if row.layers][:_MOST_LAYER_PLOTS]:
            plots.append(
                _save(
                    _layers(row), f"{section.name}-{row.id}-layers", wording.layers_caption(row, _MOST_BARS)
                )
            )
    return plots


def _comparison(section: Section, rows: list[Row], metric: str) -> Figure:
    names = [textwrap.fill(row.label, 48) for row in rows]
    lines = max(name.count("\n") + 1 for name in names)
    figure = Figure(figsize=(_WIDTH, 0.7 + len(rows) * (0.16 + 0.18 * lines)))
    axes = figure.subplots()
    colours = {
        row.id: colour for series, colour in zip(section.series, _COLOURS, strict=False) for row in series
    }
    for position, row in enumerate(rows):
        estimate, samples = row.estimates[metric], list(row.cell.samples[metric].values())
        colour = colours.get(row.id, "#7b8794" if colours else _COLOURS[0])
        axes.barh(position, estimate.value, height=0.68, color=colour, alpha=0.55)
        axes.plot(samples, [position] * len(samples), "o", color=_INK, markersize=3)
        if estimate.low is not None and estimate.high is not None:
            axes.plot(
                [estimate.low, estimate.high], [position] * 2, "|-", color=_INK, linewidth=1, markersize=7
            )
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    if all(value >= 0 for row in rows for value in row.cell.samples[metric].values()):
        axes.set_xlim(left=0)
    values = axes.secondary_yaxis("right")
    values.set_yticks(range(len(rows)), [wording.figure(row, metric) for row in rows])
    values.spines["right"].set_visible(False)
    for side in (axes, values):
        side.tick_params(axis="y", length=0)
    axes.set_xlabel(wording.heading(metric, section))
    axes.grid(axis="x")
    return figure


def _layers(row: Row) -> Figure:
    slowest = sorted(row.layers, key=lambda layer: -layer.forward_time - layer.backward_time)[:_MOST_BARS]
    layers = sorted(slowest, key=lambda layer: layer.position)
    figure = Figure(figsize=(_WIDTH, 1.1 + 0.22 * len(layers)))
    axes = figure.subplots()
    positions, forward = range(len(layers)), [layer.forward_time for layer in layers]
    axes.barh(positions, forward, color=_COLOURS[0], label="forward")
    axes.barh(
        positions,
        [layer.backward_time for layer in layers],
        left=forward,
        color=_COLOURS[1],
        label="backward",
    )
    axes.set_yticks(positions, [f"{layer.layer} ({layer.type})" for layer in layers])
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(layers) - 0.4, -0.6)
    axes.set_xlim(0, 1.05 * max(layer.forward_time + layer.backward_time for layer in layers))
    axes.set_xlabel(f"time for one batch of {row.cell.entry.columns['batch_size']} (ms)")
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def _scaling(section: Section) -> Figure:
    shown = section.series[: len(_COLOURS)]
    figure = Figure(figsize=(_WIDTH, 3.5 + 0.12 * len(shown)))
    speedup, efficiency = figure.subplots(1, 2)
    counts = sorted({row.cell.workers for series in shown for row in series})
    for base in sorted({series[0].cell.workers for series in shown}):
        reached = [count for count in counts if count >= base]
        ideal = speedup.plot(reached, [count / base for count in reached], "--", color="#7b8794", linewidth=1)
    ideal[0].set_label("ideal")
    efficiency.axhline(100, linestyle="--", color="#7b8794", linewidth=1)
    for index, series in enumerate(shown):
        # Side by side, so that no interval hides another.
        shift = ScaledTranslation((index - (len(shown) - 1) / 2) * _SHIFT_INCHES, 0, figure.dpi_scale_trans)
        _draw_series(speedup, series, "speedup", index, shift).set_label(_series_label(section, series))
        _draw_series(efficiency, series, "scaling_efficiency", index, shift)
    devices = {series[0].cell.entry.spec.settings["device"] for series in shown}
    for axes, metric in ((speedup, "speedup"), (efficiency, "scaling_efficiency")):
        if counts[-1] > 8 * counts[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.margins(x=0.1)
        axes.set_xticks(counts, [str(count) for count in counts])
        axes.set_xlabel("GPUs" if devices == {"gpu"} else "CPU workers" if devices == {"cpu"} else "workers")
        axes.set_ylabel(wording.heading(metric, section))
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
        axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=min(3, len(shown) + 1), frameon=False)
    return figure


def _draw_series(axes: Axes, series: list[Row], metric: str, index: int, shift: Transform) -> Line2D:
    counts = [row.cell.workers for row in series]
    estimates: list[Estimate] = [row.estimates[metric] for row in series]
    colour = _COLOURS[index]
    lines = axes.plot(counts, [e.value for e in estimates], color=colour, marker=_MARKERS[index])
    for count, (_, low, high) in zip(counts, estimates, strict=True):
        if low is not None and high is not None:
            lines += axes.plot([count, count], [low, high], "_-", color=colour, linewidth=1)
    for line in lines:
        line.set_transform(axes.transData + shift)
    return lines[0]


def _series_label(section: Section, series: list[Row]) -> str:
    baselines = [each[0].cell.entry for each in section.series]
    columns = labels.varying_columns(baselines)
    entry = series[0].cell.entry
    device = entry.columns["device"].upper() if "device" in columns else ""
    return textwrap.fill(" ".join([labels.describe(entry, columns), device]).strip() or "measured", 32)


def _save(figure: Figure, name: str, caption: str) -> Plot:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:160]
    if stem != name or (PLOTS / f"{stem}.svg").exists():
        stem += f"-{digest([name, caption])[:6]}"
    PLOTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(PLOTS / f"{stem}.svg", metadata={"Date": None, "Creator": None})
    figure.savefig(PLOTS / f"{stem}.png", dpi=130)
    return Plot(PLOTS / f"{stem}.svg", caption)
