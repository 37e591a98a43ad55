"""The parts of a step, and the efficiency that each of them took."""

from collections.abc import Iterator

from trainmark.report.plots.style import MOST_ROWS, Drawing, figure_of, listed, row_chart, stack
from trainmark.schema.analysis import Section
from trainmark.schema.measured_cell import MeasuredCell
from trainmark.schema.wording import number

_ORDER = ("compute", "communication", "input", "waiting")


def draw(section: Section) -> Iterator[Drawing]:
    rows = [row for row in section.rows if row.diagnosis][:MOST_ROWS]
    if rows:
        caption = (
            "Where a step's time goes. Communication is the part that computing does not hide; waiting is "
            "for the slowest rank."
        )
        yield _parts(
            "breakdown",
            [(row, row.diagnosis.parts) for row in rows if row.diagnosis],
            "time of a step",
            "ms",
            caption,
        )
    if losses := [(row, row.diagnosis.lost) for row in rows if row.diagnosis and row.diagnosis.lost]:
        caption = (
            "The lost efficiency, shared out by how much each part of the step has grown since the baseline."
        )
        yield _parts("lost-efficiency", losses, "efficiency lost", "points", caption)


def _parts(
    name: str, bars: list[tuple[MeasuredCell, dict[str, float]]], what: str, unit: str, caption: str
) -> Drawing:
    names = [row.label for row, _ in bars]
    axes = row_chart(
        names, f"{what} ({unit})", [number(sum(parts.values())) for _, parts in bars], legend=True
    )
    stack(axes, {cause: [parts[cause] for _, parts in bars] for cause in _ORDER})
    words = [", ".join(f"{cause} {number(parts[cause])} {unit}" for cause in _ORDER) for _, parts in bars]
    return Drawing(name, figure_of(axes), caption, f"Bars of {what}. {listed(names, words)}")
