"""Marks the runs of a cell that measured another state than the present one, or than its other runs."""

from pathlib import Path

from trainmark.messages.advice import RERUN_STALE
from trainmark.provenance.changes import unrecorded_edits
from trainmark.schema.extraction import RunDetail
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run, outputs_of

_MOST_NAMED = 3


def mark_outdated(planned: PlannedCell, details: list[RunDetail], root: Path) -> None:
    good = [(detail, detail.record) for detail in details if detail.status == "ok" and detail.record]
    if not good or planned.files:
        return
    # After an edit while the workflow ran, only the runs that came after it count.
    newest = _states(max((record for _, record in good), key=lambda record: record.started))
    outputs = outputs_of([record for _, record in good])
    for detail, record in good:
        states = _states(record)
        differing = sorted(n for n in states.keys() & newest.keys() - outputs if states[n] != newest[n])
        if differing := differing or unrecorded_edits(record, (each for _, each in good), root):
            detail.status = "interrupted"
            detail.reason = (
                f"{', '.join(differing[:_MOST_NAMED])} changed between this repeat and a later one. "
                "Run again to measure the new state"
            )
        elif planned.changes:
            remedy = f"To measure it again, {RERUN_STALE}"
            remedy = (
                f"It cannot be measured again here: {planned.skip_reason}" if planned.skip_reason else remedy
            )
            detail.status, detail.reason = "stale", f"{'; '.join(planned.changes)}. {remedy}"


def _states(run: Run) -> dict[str, str]:
    """Of the files and packages that it loaded."""
    libraries = run.loaded.libraries.values() if run.loaded else ()
    unwatched = run.packages if run.loaded and not run.loaded.is_complete else {}
    listings = run.loaded.listings if run.loaded else {}
    return (
        run.code | listings | unwatched | {name: state for each in libraries for name, state in each.items()}
    )
