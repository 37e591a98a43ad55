"""Writes all files of a report."""

from trainmark.analysis.result import Analysis
from trainmark.report.render import render
from trainmark.schema.files import EXCLUDE_TXT
from trainmark.store import Store
from trainmark.store.reports import remove_if_ours, withdraw_report, write_report
from trainmark.store.tables.frames import write_tables


def publish(analysis: Analysis, store: Store) -> None:
    """Write the tables, the plots, index.html and summary.md. If that fails, leave none of them."""
    rendered = render(analysis)
    try:
        if EXCLUDE_TXT in rendered:  # it is known as ours only beside the table that it was written with
            remove_if_ours(store.root / EXCLUDE_TXT)
        write_tables(store, analysis.tables)
        write_report(store, rendered)
    except OSError:
        withdraw_report(store)
        raise
