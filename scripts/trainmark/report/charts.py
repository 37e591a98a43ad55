"""Describes a plot as data. matplotlib draws it for the files, and the page draws it for the chosen cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.stats.estimate import Estimate

# More than these cannot be read at once. The page's script is given them, too.
MOST_BARS, MOST_PANELS, MOST_IN_A_LEGEND = 40, 12, 12
# More lines cannot be told apart. They are drawn without their points, which would make the page slow.
MOST_WITH_POINTS = 100
# Of hundreds of panels a picture can only show a sample, and each takes long to draw. The page has them all.
_MANY_PANELS, _PANELS_IN_A_SAMPLE = 100, 3
WIDTH_INCHES = 9.0


@dataclass
class Bar:
    cell: str
    label: str
    text: str
    estimate: Estimate
    colour: str = ""
    # The values of single runs; the parts of a stack; or the two ends of a box.
    values: Sequence[float] = ()
    # Cells that do other work get an axis of their own.
    group: str = ""
    has_failed: bool = False


class Point(NamedTuple):
    x: float
    y: float
    low: float | None = None
    high: float | None = None
    # Without one, it is drawn whichever cells are chosen.
    cell: str = ""
    text: str = ""
    has_failed: bool = False
    # The id of the dialog that a click opens, where the point is an earlier result or a forecast.
    opens: str = ""


@dataclass
class Line:
    points: list[Point]
    # For the legend, where equal labels stand once.
    label: str = ""
    colour: str = ""
    # `plain` has no markers. A `span` is shaded from its first x to its last.
    # `failed` is crosses at the foot of the plot, whatever their y.
    style: Literal["measured", "plain", "guide", "bound", "forecast", "span", "failed"] = "measured"


@dataclass
class Panel:
    title: str
    lines: list[Line]
    has_log_y: bool = False
    # They take the place of the chart's.
    ticks: list[tuple[float, str]] = field(default_factory=list)
    # If not, the axis fits the values, so that a change of a few percent can be seen.
    starts_at_zero: bool = True


@dataclass(kw_only=True)
class Chart:
    # The end of its files' names.
    name: str
    title: str
    caption: str


@dataclass(kw_only=True)
class BarChart(Chart):
    bars: list[Bar]
    # A `ratio` is a point, beside a line at 1.
    mark: Literal["bar", "ratio", "box", "stack"] = "bar"
    # The name and colour of each part of a stack.
    parts: dict[str, str] = field(default_factory=dict)
    # Which end is the best, and is kept where there are too many.
    better: str | None = None


@dataclass(kw_only=True)
class LineChart(Chart):
    x_label: str
    panels: list[Panel]
    # Without any, round numbers are chosen.
    ticks: list[tuple[float, str]] = field(default_factory=list)
    has_log_x: bool = False
    shares_y: bool = False


def fails_a_check(row: MeasuredCell, metric: str) -> bool:
    return any(check.bound.metric == metric for check in row.failed_checks)


def point_of(row: MeasuredCell, metric: str, x: float, estimate: Estimate, text: str) -> Point:
    return Point(x, *estimate, row.id, f"{row.label}: {text}", fails_a_check(row, metric))


def work_of(row: MeasuredCell) -> str:
    """Name the model and data. A command has the name of the built-in cells that it is ranked with."""
    return ", ".join(filter(None, row.planned.work[1:]))


def fitted_range(points: list[Point]) -> tuple[float, float]:
    """Return the ends of an axis that does not start at zero. lines.js does the same.

    It spans at least a tenth of the values, so that noise looks small. A wild interval runs off its ends.
    """
    low, high = min(point.y for point in points), max(point.y for point in points)
    margin = max(0.3 * (high - low), 0.05 * max(abs(low), abs(high))) or 1
    return max(low - margin, 0) if low >= 0 else low - margin, high + margin


def panels_to_draw(count: int) -> int:
    return _PANELS_IN_A_SAMPLE if count > _MANY_PANELS else min(count, MOST_PANELS)


def shown_bars(chart: BarChart) -> dict[str, list[Bar]]:
    """Choose the bars to draw, grouped by their axes. bars.js does the same for the chosen cells."""
    groups: dict[str, list[Bar]] = {}
    for bar in chart.bars:
        groups.setdefault(bar.group, []).append(bar)
    if len(chart.bars) < 2 * len(groups):  # a single bar would fill its own axis, whatever its value
        groups = {"": chart.bars}
    if len(chart.bars) <= MOST_BARS:
        return groups
    panels, sign = panels_to_draw(len(groups)), {"higher": -1, "lower": 1}.get(chart.better or "", 0)
    return {
        name: sorted(bars, key=lambda bar: sign * bar.estimate.value)[: MOST_BARS // panels]
        for name, bars in list(groups.items())[:panels]
    }
