"""Each mode against one of them, for each model and whatever else varies."""

from collections.abc import Iterator

from trainmark.analysis import peers
from trainmark.report import wording
from trainmark.report.plots.style import MOST_ROWS, NEUTRAL, Drawing, figure_of, first_of, listed, row_chart
from trainmark.report.view import Section


def draw(section: Section) -> Iterator[Drawing]:
    groups = peers.peer_groups([row.cell for row in section.rows], "mode")
    if not groups:
        return
    reference = "hybrid" if any("hybrid" in group for group in groups) else next(iter(groups[0]))
    rows = {row.id: row for row in section.rows}
    pairs = [
        (rows[cell.entry.cell], peers.speed_ratio(cell, group[reference]))
        for group in groups
        for mode, cell in group.items()
        if mode != reference and reference in group
    ]
    shown = pairs[:MOST_ROWS]
    names = [row.label for row, _ in shown]
    values = [f"{ratio.value:.2f} {wording.interval(ratio, 'speedup')}".strip() for _, ratio in shown]
    axes = row_chart(names, f"throughput over that of {reference} (x)", values)
    axes.axvline(1, color=NEUTRAL, linestyle="--", linewidth=1)
    for position, (row, ratio) in enumerate(shown):
        if ratio.low is not None and ratio.high is not None:
            axes.plot([ratio.low, ratio.high], [position] * 2, "|-", color=row.colour, markersize=7)
        axes.plot(ratio.value, position, "o", color=row.colour)
    axes.set_xlim(0, 1.5 * max(1, *(ratio.value for _, ratio in shown)))
    caption = (
        f"Each mode against {reference} with the same other settings. Where the 95% interval crosses the "
        f"dashed line, the runs cannot tell them apart.{first_of(len(shown), len(pairs))}"
    )
    yield Drawing("mode-ratios", figure_of(axes), caption, f"Ratios to {reference}. {listed(names, values)}")
