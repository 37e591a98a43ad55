"""The same settings under several tags or software versions, in the order in which they were measured."""

import textwrap
from collections.abc import Iterator

from trainmark.report.plots.style import (
    MARKERS,
    Drawing,
    figure_of,
    first_of,
    legend_below,
    line_chart,
    listed,
)
from trainmark.schema import wording
from trainmark.schema.analysis import Section
from trainmark.schema.extraction import PastResult

_MOST_TICKS = 7


def draw(section: Section) -> Iterator[Drawing]:
    if not section.history:
        return
    metric = (section.main_metrics or ["throughput"])[0]
    history = [(row, past, each[metric]) for row, past, each in section.history if metric in each]
    points = sorted(history, key=lambda point: point[1].started)
    occasions = _occasions([past for _, past, _ in points])
    order = list(dict.fromkeys(occasions))
    if len(order) < 2:
        return
    rows = [row for row in section.rows if any(row is each for each, *_ in points)]
    shown, handles, words = rows[: len(MARKERS)], [], []
    axes = line_chart(len(shown) + 3, "", wording.heading(metric, section))
    for row, marker in zip(shown, MARKERS, strict=False):
        # If the inputs changed under one tag, the latest result stands.
        own = {
            order.index(o): estimate
            for o, (r, _, estimate) in zip(occasions, points, strict=True)
            if r is row
        }
        places = sorted(own)
        margins = list(zip(*(own[x].margins for x in places), strict=True))
        values = [own[x].value for x in places]
        handles.append(
            axes.errorbar(places, values, margins, color=row.colour, marker=marker, capsize=2, elinewidth=1)
        )
        words.append(", ".join(f"{wording.number(own[x].value)} under {order[x]}" for x in places))
    dates = {
        occasion: past.started[:10]
        for occasion, (_, past, _) in reversed(list(zip(occasions, points, strict=True)))
    }
    ticks = range(len(order) - 1, -1, -(1 + (len(order) - 1) // _MOST_TICKS))
    texts = [textwrap.fill(order[x], 16, max_lines=3, placeholder="…") for x in ticks]
    axes.set_xticks(
        ticks, ["\n".join(dict.fromkeys([dates[order[x]], t])) for x, t in zip(ticks, texts, strict=True)]
    )
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.margins(x=0.08)
    names = [row.label for row in shown]
    legend_below(axes, names, handles)
    caption = f"The same settings over time, with 95% intervals.{first_of(len(shown), len(rows))}"
    yield Drawing("history", figure_of(axes), caption, f"Lines over time. {listed(names, words)}")


def _occasions(results: list[PastResult]) -> list[str]:
    """For each, its tag and those versions that are not the same throughout."""
    changing = {
        n
        for past in results
        for n in past.software
        if len({p.software[n] for p in results if n in p.software}) > 1
    }
    return [
        ", ".join(filter(None, [past.tag, *(f"{n} {v}" for n, v in past.software.items() if n in changing)]))
        or "no tag"
        for past in results
    ]
