"""Puts the runs that are due into jobs. The runs of one job take turns."""

from collections import defaultdict
from itertools import count, zip_longest

from trainmark.plan.schedule.due import DueRun, RunKey
from trainmark.plan.schedule.pairing import partner_groups
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import is_settled
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workloads import workload_of

Job = list[DueRun]

# All of them hold their memory at once, and a cycle of turns should last about a second.
MOST_TOGETHER = 8


def form_jobs(plan: Plan, store: Store, due: list[DueRun], taken: set[RunKey]) -> list[Job]:
    """Return jobs in the order of `due`. `taken` has the runs that were handed out, and gains partners."""
    position = {run.key: index for index, run in enumerate(due)}
    waiting = defaultdict(list)
    for run in due:
        waiting[run.spec.cell].append(run)
    jobs: list[Job] = []
    for everyone in partner_groups(plan.cells):
        group = [planned for planned in everyone if not planned.skip_reason]
        for number, runs in enumerate(zip_longest(*(waiting.pop(planned.id, []) for planned in group))):
            formed = _jobs_of_one_repeat(group, [run for run in runs if run], store, taken)
            jobs += [job[::-1] if number % 2 else job for job in formed]  # the order of their start-ups
    jobs += [[run] for runs in waiting.values() for run in runs]
    return sorted(jobs, key=lambda job: min(position.get(r.key, len(due)) for r in job))


def _jobs_of_one_repeat(
    group: list[PlannedCell], runs: list[DueRun], store: Store, taken: set[RunKey]
) -> list[Job]:
    """Return jobs that share a cell with each other and with the stored runs, so that ratios chain."""
    by_id, present = {planned.id: planned for planned in group}, {run.spec.cell for run in runs}
    # Under a precision, both cells of a ratio that is too wide are due.
    is_linked = (
        group[0].precision and len(runs) > 1 and all(run.repeat > group[0].precision.min for run in runs)
    )
    # A stale cell's new runs would be mixed with its old ones.
    absent = (
        planned
        for planned in group
        if planned.id not in present and not planned.changes and _takes_turns(planned, store)
    )
    if partner := None if is_linked else next(absent, None):
        runs = [_as_partner(partner, store, taken), *runs]
    jobs = [runs[:MOST_TOGETHER]]
    for first in range(MOST_TOGETHER, len(runs), MOST_TOGETHER - 1):
        shared = _as_partner(by_id[runs[0].spec.cell], store, taken)
        jobs.append([shared, *runs[first : first + MOST_TOGETHER - 1]])
    return jobs


def _takes_turns(planned: PlannedCell, store: Store) -> bool:
    """Tell whether a cell can serve as a partner, as far as its stored runs show."""
    runs = [run for repeat in planned.repeat_numbers if (run := store.read_run(planned.id, repeat))]
    is_always_timed = workload_of(planned).runs_our_loop
    return not runs or any(
        run.status is Status.OK and not run.unpaired and (run.timed or is_always_timed) for run in runs
    )


def _as_partner(planned: PlannedCell, store: Store, taken: set[RunKey]) -> DueRun:
    repeat = next(
        repeat
        for repeat in count(planned.repeats + 1)
        if (planned.id, repeat) not in taken
        and not is_settled(store.read_run(planned.id, repeat), planned.spec)
    )
    taken.add((planned.id, repeat))
    return DueRun(planned.spec, repeat, "as the partner of a cell that is due", is_partner=True)
