"""Peak memory, of the GPUs if there are any."""

from collections.abc import Iterator

from trainmark.report.plots.comparison import compare
from trainmark.report.plots.style import Drawing
from trainmark.schema.analysis import Section

# Below this it is that of a shell.
_WORTH_A_PLOT_MIB = 100


def draw(section: Section) -> Iterator[Drawing]:
    for metric in ("gpu_memory_peak", "cpu_memory_peak"):
        peaks = [row.estimates[metric].value for row in section.rows if metric in row.estimates]
        if len(peaks) > 1 and max(peaks) > _WORTH_A_PLOT_MIB:
            yield compare(section, metric)
            return
