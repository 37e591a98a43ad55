"""Lists a plan as `trainmark plan` prints it."""

from collections import defaultdict
from collections.abc import Iterator

from trainmark import horovod
from trainmark.extract.redaction import Redactor
from trainmark.messages.advice import RERUN_STALE, as_command
from trainmark.messages.errors import counted
from trainmark.messages.provenance import describe_changes
from trainmark.plan import labels
from trainmark.plan.schedule.due import DueRun
from trainmark.plan.schedule.durations import usual_seconds
from trainmark.report.sentences.figures import duration
from trainmark.report.terminal.node_hours import hours_needed, most_hours
from trainmark.schema.fastest import Contender, Standing
from trainmark.schema.plan import Plan, PlannedCell, Search
from trainmark.schema.run import is_settled
from trainmark.store import Store
from trainmark.store.inventory import running_repeats
from trainmark.system import datasets
from trainmark.workloads import workload_of

# See "What the workflow costs" in docs/performance.md.
_SECONDS_BETWEEN_RUNS = 0.2


def list_plan(plan: Plan, store: Store, due: list[DueRun]) -> str:
    due_by_cell = defaultdict(list)
    for run in due:
        due_by_cell[run.spec.cell].append(run)
    lines, redactor = [], Redactor(plan)
    for benchmark, cells in labels.by_benchmark(plan.cells).items():
        names = labels.cell_labels([redactor.masked(planned) for planned in cells])
        lines.append(benchmark)
        for planned in cells:
            lines.append(f"  {planned.id}  ({names[redactor.text(planned.id)]})")
            if "command" in workload_of(planned).derived_columns:  # its label does not show it
                lines.append(f"      $ {planned.columns['command']}")
            if planned.fastest and planned.is_only_tried:
                lines.append(f"      {_standing(planned.fastest, due_by_cell[planned.fastest.trial_cell])}")
            else:
                lines.append(f"      {_outlook(planned, store, due_by_cell[planned.id])}")
            if search := planned.search:
                lines.append(f"      {_search_progress(search)}")
            if planned.changes:
                lines.append(f"      changed since it was measured: {describe_changes(planned.changes)}")
        lines += [f"  Notice: {notice.text}" for notice in plan.notices if notice.benchmark == benchmark]
        lines.append("")
    return redactor.text("\n".join([*lines, *_closing_lines(plan, store, due)]))


def _closing_lines(plan: Plan, store: Store, due: list[DueRun]) -> list[str]:
    ids = {planned.id for planned in plan.cells}
    skipped = {planned.id for planned in plan.cells if _is_skipped(planned)}
    lines = [f"Cells: {len(ids)}, of which skipped: {len(skipped)}. Runs due: {len(due)}."]
    # A trial is only the next step of its search, whose budget says how long all steps take.
    if full := [run for run in due if not run.spec.settings.trial]:
        usual = usual_seconds(plan, store, {run.spec.cell for run in full})
        lines += [_time_needed(plan, usual, full), hours_needed([run.spec for run in full], usual)]
    if due and any(planned.precision for planned in plan.cells):
        lines.append("More may follow, until the intervals are as narrow as `within` asks.")
    if due and any(planned.search and not planned.search.largest for planned in plan.cells):
        lines.append("More follow, until each search has found its largest batch size.")
    if due:
        lines += _budgets_left(plan)
    if not plan.rerun_stale and any(planned.changes for planned in plan.cells):
        lines.append(f"To measure the changed cells again, {as_command(RERUN_STALE, plan.command)}")
    if any(run.spec.uses_horovod and horovod.for_run(run.spec).needs_build for run in due):
        lines.append("Horovod would be built first, once, in a few minutes.")
    for name in sorted({workload_of(run.spec).dataset_to_fetch for run in due} - {""}):
        lines.append(f"{name} would be fetched into {datasets.cache_folder(name)}, unless it is there.")
    return lines


def _is_skipped(planned: PlannedCell) -> bool:
    if planned.fastest and planned.is_only_tried:
        return planned.fastest.standing is not Standing.UNDECIDED and bool(planned.fastest.reason)
    return bool(planned.skip_reason)


def _time_needed(plan: Plan, usual: dict[str, float], due: list[DueRun]) -> str:
    known = sum(usual.get(run.spec.cell, 0) + _SECONDS_BETWEEN_RUNS for run in due)
    together = " one after the other" if not plan.hardware else ""  # a cluster runs many at once
    if not (new := [run.spec.settings for run in due if run.spec.cell not in usual]):
        return f"They should take about {duration(known)}{together}, going by stored runs."
    timed = sum(settings.seconds for settings in new)
    if not timed and len(new) == len(due):
        return "How long they take is not known, since none has run before."
    return (
        f"They should take more than {duration(known + timed)}{together}. "
        f"For {len(new)} of them no stored run tells how long; only their timed seconds are counted."
    )


def _budgets_left(plan: Plan) -> Iterator[str]:
    for benchmark, cells in labels.by_benchmark(plan.cells).items():
        if undecided := [p for p in cells if p.fastest and p.fastest.standing is Standing.UNDECIDED]:
            left = max(0, *(p.fastest.budget - p.fastest.spent for p in undecided if p.fastest))
            hours = most_hours([p.spec for p in undecided], left)
            yield (
                f"In '{benchmark}', find_fastest adds runs as it goes. "
                f"Its budget has about {duration(left)} left, or up to {hours}."
            )


def _search_progress(search: Search) -> str:
    state = f"{search.largest} is the largest" if search.largest else "this probe is next"
    return (
        f"search from {search.low} to {search.high}: after {counted(len(search.probes), 'probe')}, "
        f"{'nothing fits' if search.nothing_fits else state}"
    )


def _standing(entry: Contender, due: list[DueRun]) -> str:
    if entry.standing is Standing.UNDECIDED:
        return f"find_fastest: {counted(entry.trials, 'trial')} so far{'; its trial is next' * bool(due)}"
    return f"skipped: {entry.reason}" if entry.reason else "find_fastest: it failed, or ran out of memory"


def _outlook(planned: PlannedCell, store: Store, due: list[DueRun]) -> str:
    """Say what the next run of the workflow would do with a cell."""
    if not workload_of(planned).starts_runs:
        return f"reads {', '.join(map(str, planned.files.values()))}"
    repeats_by_cause = defaultdict(list)
    running = running_repeats(store, planned.id) if due else set()
    for run in due:
        if run.repeat not in running and (run.repeat <= planned.repeats or run.is_partner):
            repeats_by_cause[run.why].append(f"r{run.repeat}")
    waiting = "; ".join(f"{' '.join(repeats)}: {why}" for why, repeats in repeats_by_cause.items())
    if running:
        return f"running {' '.join(f'r{n}' for n in sorted(running))}" + (
            f"; then {waiting}" if waiting else ""
        )
    if waiting:
        return f"would run {waiting}"
    runs = [store.read_run(planned.id, repeat) for repeat in range(1, planned.repeats + 1)]
    dates = [run.ended[:10] for run in runs if run and is_settled(run, planned.spec)]
    stored = f"{len(dates)} of {planned.repeats} stored, the latest from {max(dates)}" if dates else ""
    if len(dates) == planned.repeats:
        return f"done: {stored}"
    return f"skipped: {planned.skip_reason}" + (f" ({stored})" if stored else "")
