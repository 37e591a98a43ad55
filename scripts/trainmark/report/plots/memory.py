"""Plots peak memory, of the GPUs if there are any."""

from collections.abc import Iterator
from dataclasses import replace

from trainmark.analysis.result import Section
from trainmark.report.charts import Chart
from trainmark.report.colours import Looks
from trainmark.report.plots.comparison import compare

# Below this it is that of a shell.
_WORTH_A_PLOT_MIB = 100


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    for metric in ("gpu_memory_peak", "cpu_memory_peak"):
        peaks = [row.estimates[metric].value for row in section.rows if metric in row.estimates]
        if len(peaks) > 1 and max(peaks) > _WORTH_A_PLOT_MIB:
            yield replace(compare(section, looks, metric), better="higher")  # the largest is what must fit
            return
