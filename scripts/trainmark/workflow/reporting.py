"""Takes the stored runs of a plan through extraction, analysis and rendering, to the files of reports/."""

from trainmark.analysis.analyse import analyse
from trainmark.extract.extraction import extract
from trainmark.report.publish import publish
from trainmark.report.text import terminal
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.reports import check_room_for_report
from trainmark.workflow.scratch import Conclusion


def report_on(plan: Plan, store: Store) -> Conclusion:
    """Write the report, and return the summary for the terminal with the exit status."""
    check_room_for_report(store, plan)
    publish(analysis := analyse(extract(plan, store)), store)
    return Conclusion(terminal(analysis), int(analysis.exit_status))
