"""Plots throughput and memory over the batch sizes that a search has tried."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.charts import Chart, Line, LineChart, Panel, Point, point_of
from trainmark.report.colours import Looks
from trainmark.report.sentences import figures, wording


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    rows = [row for row in section.rows if any(probe.numbers for probe in row.probes)]
    units = {name: unit for row in rows for probe in row.probes for name, (_, unit) in probe.numbers.items()}
    memory = "gpu_memory_peak" if "gpu_memory_peak" in units else "cpu_memory_peak"
    panels = [
        Panel(
            f"{wording.title(metric)} ({units[metric]})",
            [line for row in rows for line in _lines(row, metric, looks[row].colour)],
        )
        for metric in ("throughput", memory)
        if metric in units
    ]
    if panels:
        sizes = [probe.batch_size for row in rows for probe in row.probes]
        powers = range(min(sizes).bit_length() - 1, (max(sizes) - 1).bit_length() + 1)
        yield LineChart(
            name="batch-sizes",
            title="the sizes that the search tried",
            caption="Each in a single run.",
            x_label="batch size per worker",
            panels=panels,
            ticks=[(2**power, f"{2**power:,}") for power in powers],
            has_log_x=True,
        )


def _lines(row: MeasuredCell, metric: str, colour: str) -> Iterator[Line]:
    values = {probe.batch_size: probe.numbers[metric][0] for probe in row.probes if metric in probe.numbers}
    if not values:
        return
    points = [
        point_of(row, metric, x, Estimate(y), f"{figures.number(y)} at {x:,}") for x, y in values.items()
    ]
    yield Line(points, row.label, colour)
    if too_large := [probe.batch_size for probe in row.probes if not probe.fits]:
        limit = [Point(too_large[0], y, cell=row.id) for y in (0, max(values.values()))]
        yield Line(limit, "smallest size that ran out of memory", style="guide")
