"""Finds the runs that a cell has made as the partner of others."""

from collections import defaultdict

from trainmark.plan.schedule.pairing import partner_groups
from trainmark.schema.plan import Plan
from trainmark.schema.status import Status
from trainmark.store import Store


def note_partner_runs(plan: Plan, store: Store) -> None:
    """Set each cell's `partner_repeats`. Such a run counts as long as one that it took turns with does."""
    for group in partner_groups(plan.cells):
        sessions, further = set(), defaultdict(list)
        for planned in group:
            for repeat in store.repeats(planned.id):
                if (run := store.read_run(planned.id, repeat)) and run.status is Status.OK and run.turns:
                    if repeat <= planned.repeats:
                        sessions.add(run.session)
                    else:
                        further[planned.id].append((repeat, run.session))
        for planned in group:
            planned.partner_repeats = [n for n, session in further[planned.id] if session in sessions]
