"""Whether the whole plan counts as a success."""

from collections import Counter

from trainmark.analysis.cells import Cell


def objections(cells: list[Cell], strict: bool) -> list[str]:
    """Why the exit status is not zero."""
    statuses = Counter(
        status
        for _, _, status in {
            (run.cell, run.repeat, run.status)
            for cell in cells
            for run in cell.bad_runs
            if run.status not in cell.entry.spec.expect
        }
    )
    skipped = statuses.pop("skipped", 0)
    found = [
        f"{count} {'run' if count == 1 else 'runs'} {status}" for status, count in sorted(statuses.items())
    ]
    if all(cell.status == "skipped" for cell in cells):
        found.append("every cell is skipped")
    elif skipped and strict:
        found.append("cells are skipped, and strict is set")
    return found
