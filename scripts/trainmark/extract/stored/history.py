"""Reads the stored results of each planned cell's settings, whatever their tag and software."""

from collections import defaultdict

from trainmark.extract.result import PastResult
from trainmark.extract.runs.provenance import software_facts
from trainmark.extract.runs.run import ExtractedRun
from trainmark.extract.runs.search import runs_of
from trainmark.extract.stored.past import as_result, results_of
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import hardware_models
from trainmark.schema.spec import Spec
from trainmark.schema.status import WITH_NUMBERS, most_runs_failed
from trainmark.store import Store
from trainmark.store.history import earlier_specs


def read_history(plan: Plan, store: Store, read: list[tuple[PlannedCell, ExtractedRun]]) -> list[PastResult]:
    """Return each cell's results, oldest first. `read` has the plan's own runs, which are not read again."""
    own = defaultdict(list)
    for planned, run in read:
        own[planned.benchmark, planned.id].append(run)
    history, stored = [], store.specs()
    for planned, specs in results_of(plan.cells, [*stored, *earlier_specs(store, stored)], store):
        found = [
            _result(
                planned,
                spec,
                own[planned.benchmark, spec.cell]
                or runs_of(as_result(planned, spec), store.repeats(spec.cell), store),
            )
            for spec in specs
        ]
        history += sorted(filter(None, found), key=lambda result: result.started)
    return history


def _result(planned: PlannedCell, spec: Spec, runs: list[ExtractedRun]) -> PastResult | None:
    good = [
        (record, run) for run in runs if run.detail.status in WITH_NUMBERS and (record := run.detail.record)
    ]
    if not good or most_runs_failed(run.detail.status for run in runs):
        return None
    newest = max((record for record, _ in good), key=lambda record: record.started)
    good = [
        (record, run)
        for record, run in good
        if hardware_models(record.hardware) == hardware_models(newest.hardware)
    ]
    samples, units = defaultdict(list), {}
    for _, run in good:
        for name, (value, unit) in run.numbers.items():
            samples[name].append(value)
            units[name] = unit
    hosts = sorted({host for record, _ in good for host in record.hosts})
    facts = software_facts(spec, newest) | {"host": " ".join(hosts)} | newest.hardware
    facts |= {"batch size": str(spec.settings.batch_size)} if planned.search else {}
    return PastResult(
        benchmark=planned.benchmark,
        planned_cell=planned.id,
        stored_cell=spec.cell,
        started=min(record.started for record, _ in good),
        tag=spec.settings.tag,
        software=spec.software,
        samples=dict(samples),
        units=units,
        hardware=hardware_models(newest.hardware),
        facts={name: str(value) for name, value in facts.items() if name != "packages"},
        packages=newest.packages,
    )
