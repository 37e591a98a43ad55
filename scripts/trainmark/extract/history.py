"""Stored cells that have the settings of a planned one under another tag or other software."""

from collections import defaultdict

from trainmark import store
from trainmark.extract.runs import extract_run
from trainmark.schema.files import digest
from trainmark.schema.handover import Entry, PastResult, Plan
from trainmark.schema.spec import Spec

_MOST_POINTS = 60


def read_history(plan: Plan) -> list[PastResult]:
    stored = defaultdict(list)
    for spec in store.stored_specs():
        stored[_kind(spec)].append(spec)
    history, seen = [], set()
    for entry in plan.entries:
        specs = stored[kind := _kind(entry.spec)]
        if (
            len({digest([s.settings.get("tag"), s.software]) for s in specs}) > 1
            and (entry.benchmark, kind) not in seen
        ):
            seen.add((entry.benchmark, kind))
            found = filter(None, (_result(entry, spec) for spec in specs))
            history += sorted(found, key=lambda result: result.started)[-_MOST_POINTS:]
    return history


def _kind(spec: Spec) -> str:
    """With the revision: across a change in our own method, a difference would say nothing."""
    return digest([{name: value for name, value in spec.settings.items() if name != "tag"}, spec.revision])


def _result(entry: Entry, spec: Spec) -> PastResult | None:
    past = entry.model_copy(update={"spec": spec, "skip_reason": ""})
    runs = [extract_run(past, repeat) for repeat in store.stored_repeats(spec.cell)]
    samples, started = defaultdict(list), []
    for run in runs:
        if run.detail.status == "ok" and run.detail.record:
            started.append(run.detail.record.started)
            for name, (value, _) in run.numbers.items():
                samples[name].append(value)
    if not started:
        return None
    return PastResult(
        benchmark=entry.benchmark,
        planned_cell=entry.cell,
        started=min(started),
        tag=spec.settings.get("tag", ""),
        software=spec.software,
        samples=samples,
    )
