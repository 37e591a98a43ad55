"""What `trainmark plan` prints."""

from collections import defaultdict

from trainmark import store
from trainmark.extract.redaction import Redactor
from trainmark.plan.availability import dataset_to_fetch
from trainmark.plan.schedule import DueRun
from trainmark.schema import labels
from trainmark.schema.handover import Entry, Plan
from trainmark.schema.run import is_settled
from trainmark.system import datasets, horovod


def list_plan(plan: Plan, due: list[DueRun]) -> str:
    due_by_cell = defaultdict(list)
    for run in due:
        due_by_cell[run.spec.cell].append(run)
    lines, redactor = [], Redactor(plan)
    for benchmark, entries in labels.by_benchmark(plan.entries).items():
        names = labels.cell_labels([redactor.record(entry) for entry in entries])
        lines.append(benchmark)
        for entry in entries:
            lines.append(f"  {entry.cell}  ({names[redactor.text(entry.cell)]})")
            if "task" in entry.spec.settings:
                lines.append(f"      $ {entry.spec.settings['command']}")
            lines.append(f"      {_outlook(entry, due_by_cell[entry.cell])}")
            if entry.changes:
                lines.append(f"      changed since it was measured: {'; '.join(entry.changes)}")
        lines += [f"  Notice: {notice.text}" for notice in plan.notices if notice.benchmark == benchmark]
        lines.append("")
    cells = {entry.cell for entry in plan.entries}
    skipped = {entry.cell for entry in plan.entries if entry.skip_reason}
    lines.append(f"Cells: {len(cells)}, of which skipped: {len(skipped)}. Runs due: {len(due)}.")
    if not plan.rerun_stale and any(entry.changes for entry in plan.entries):
        lines.append("To measure the changed cells again, add: --config rerun_stale=true")
    if any(run.spec.uses_horovod and horovod.for_run(run.spec).needs_build for run in due):
        lines.append("Horovod would be built first, once, in a few minutes.")
    for name in sorted({dataset_to_fetch(run.spec.settings) for run in due} - {""}):
        lines.append(f"{name} would be fetched into {datasets.cache_folder(name)}, unless it is there.")
    return redactor.text("\n".join(lines))


def _outlook(entry: Entry, due: list[DueRun]) -> str:
    if entry.files:
        return f"reads {', '.join(map(str, entry.files.values()))}"
    repeats_by_cause = defaultdict(list)
    for run in due:
        if run.repeat <= entry.repeats:
            repeats_by_cause[run.why].append(f"r{run.repeat}")
    if repeats_by_cause:
        return "would run " + "; ".join(f"{' '.join(r)}: {why}" for why, r in repeats_by_cause.items())
    runs = [store.read_run(entry.cell, repeat) for repeat in range(1, entry.repeats + 1)]
    dates = [run.ended[:10] for run in runs if run and is_settled(run, entry.spec)]
    stored = f"{len(dates)} of {entry.repeats} stored, the latest from {max(dates)}" if dates else ""
    if len(dates) == entry.repeats:
        return f"done: {stored}"
    return f"skipped: {entry.skip_reason}" + (f" ({stored})" if stored else "")
