"""Each module here has `charts(section, looks)`, which yields those of its kind that suit a benchmark."""

from collections.abc import Iterator

from trainmark.analysis.result import Section
from trainmark.report.charts import Chart
from trainmark.report.colours import series_looks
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
    search,
    steps,
)

_KINDS = [scaling, comparison, search, ratios, breakdown, elastic, learning, layers, history, steps, memory]


def all_charts(sections: list[Section]) -> Iterator[tuple[Section, Chart]]:
    """Yield all charts, the most telling kinds first, since space may run out."""
    looks = series_looks(sections)
    return (
        (section, each) for kind in _KINDS for section in sections for each in kind.charts(section, looks)
    )
