"""Marks the runs of a cell that measured another state than the present one, or than its other runs."""

from pathlib import Path

from trainmark.extract.runs.run import ExtractedRun
from trainmark.messages.advice import RERUN_STALE
from trainmark.messages.extract import RunProblem
from trainmark.messages.provenance import describe_changes
from trainmark.provenance.changes import unrecorded_edits
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run, outputs_of
from trainmark.schema.status import Status
from trainmark.workloads import workload_of

_MOST_NAMED = 3


def mark_outdated(planned: PlannedCell, runs: list[ExtractedRun], root: Path) -> None:
    good = [(run, run.detail.record) for run in runs if run.detail.status == Status.OK and run.detail.record]
    if not good or not workload_of(planned).starts_runs:
        return
    # After an edit while the workflow ran, only the runs that came after it count.
    newest = _states(max((record for _, record in good), key=lambda record: record.started))
    outputs = outputs_of([record for _, record in good])
    for run, record in good:
        detail, states = run.detail, _states(record)
        differing = sorted(n for n in states.keys() & newest.keys() - outputs if states[n] != newest[n])
        if differing := differing or unrecorded_edits(record, (each for _, each in good), root):
            detail.status, run.numbers = Status.INTERRUPTED, {}
            detail.diagnostic = RunProblem.CHANGED_BETWEEN_REPEATS(names=differing[:_MOST_NAMED])
        elif changes := describe_changes(planned.changes):
            detail.status = Status.STALE
            detail.diagnostic = (
                RunProblem.STALE_AND_SKIPPED(changes=changes, skip_reason=str(planned.skip_reason))
                if planned.skip_reason
                else RunProblem.RUN_IS_STALE(changes=changes, again=RERUN_STALE)
            )


def _states(run: Run) -> dict[str, str]:
    """Return the state of each file and package that a run loaded."""
    libraries = run.loaded.libraries.values() if run.loaded else ()
    unwatched = run.packages if run.loaded and not run.loaded.is_complete else {}
    listings = run.loaded.listings if run.loaded else {}
    return (
        run.code | listings | unwatched | {name: state for each in libraries for name, state in each.items()}
    )
