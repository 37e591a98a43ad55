"""Collects the dialogs of all results that are no current cells."""

from trainmark.analysis.result import Analysis
from trainmark.report.dialogs import Dialog
from trainmark.report.sentences import comparison_details, forecast_details, history_details, node_details

_SOURCES = (
    comparison_details.dialogs,
    node_details.dialogs,
    history_details.dialogs,
    forecast_details.dialogs,
)


def all_dialogs(analysis: Analysis) -> list[Dialog]:
    return [dialog for source in _SOURCES for dialog in source(analysis)]
