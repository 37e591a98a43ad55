"""The former place of `collect_cells`."""

from trainmark.analysis.measured_cell import collect_cells

__all__ = ["collect_cells"]
