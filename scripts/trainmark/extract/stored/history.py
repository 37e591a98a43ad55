"""Reads the stored results of each planned cell's settings, whatever their tag and software."""

from collections import defaultdict
from dataclasses import replace

from trainmark.extract.result import PastResult
from trainmark.extract.runs.provenance import packages_of, software_facts
from trainmark.extract.runs.run import ExtractedRun
from trainmark.extract.runs.search import runs_of
from trainmark.extract.stored.past import as_result, results_of
from trainmark.schema.files import RESULTS, log_path
from trainmark.schema.packages import HASH_FACT
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.run import Run, hardware_models
from trainmark.schema.spec import Spec
from trainmark.schema.status import FAILURES, WITH_NUMBERS, most_runs_failed
from trainmark.store import Store
from trainmark.store.history import earlier_specs


def read_history(plan: Plan, store: Store, read: list[tuple[PlannedCell, ExtractedRun]]) -> list[PastResult]:
    """Return each cell's results, oldest first. `read` has the plan's own runs, which are not read again."""
    own = defaultdict(list)
    for planned, run in read:
        own[planned.benchmark, planned.id].append(run)
    history, stored = [], store.specs()
    for planned, specs in results_of(plan.cells, [*stored, *earlier_specs(store, stored)], store):
        found = []
        for spec in specs:
            runs = own[planned.benchmark, spec.cell] or runs_of(
                as_result(planned, spec), store.repeats(spec.cell), store
            )
            has_failed = most_runs_failed(run.detail.status for run in runs)
            found += _failures(planned, spec, runs, store) if has_failed else _measured(planned, spec, runs)
        history += sorted(found, key=lambda result: result.started)
    return history


def _measured(planned: PlannedCell, spec: Spec, runs: list[ExtractedRun]) -> list[PastResult]:
    """Return the result of these runs, if any has numbers."""
    good = [
        (record, run) for run in runs if run.detail.status in WITH_NUMBERS and (record := run.detail.record)
    ]
    if not good:
        return []
    newest = max((record for record, _ in good), key=lambda record: record.started)
    good = [
        (record, run)
        for record, run in good
        if hardware_models(record.hardware) == hardware_models(newest.hardware)
    ]
    result = _without_numbers(planned, spec, [record for record, _ in good])
    for _, run in good:
        for name, (value, unit) in run.numbers.items():
            result.samples.setdefault(name, []).append(value)
            result.units[name] = unit
    return [result]


def _failures(planned: PlannedCell, spec: Spec, runs: list[ExtractedRun], store: Store) -> list[PastResult]:
    """Return a result for each call of the workflow in which the cell failed. Every call tries again."""
    failed = [(run.detail.record, run.detail.status, run.detail.reason, run.detail.log) for run in runs]
    for repeat in (run.detail.repeat for run in runs):
        for folder, attempt in store.read_attempts(spec.cell, repeat).items():
            if attempt:
                log = RESULTS / spec.cell / folder / log_path(spec.cell, repeat).name
                failed.append((attempt, attempt.status, attempt.reason, str(log)))
    by_call = defaultdict(list)
    for record, status, reason, path in failed:
        if record and record.started and status in FAILURES:
            by_call[record.invocation or record.started[:10]].append((record, status, reason, path))
    return [
        replace(
            _without_numbers(planned, spec, list(records)), status=statuses[0], reason=reasons[0], log=logs[0]
        )
        for records, statuses, reasons, logs in (zip(*each, strict=True) for each in by_call.values())
    ]


def _without_numbers(planned: PlannedCell, spec: Spec, records: list[Run]) -> PastResult:
    newest = max(records, key=lambda record: record.started)
    hosts = sorted({host for record in records for host in record.hosts})
    facts = software_facts(spec, newest) | {"host": " ".join(hosts)} | newest.hardware
    facts |= {"batch size": str(spec.settings.batch_size)} if planned.search else {}
    return PastResult(
        benchmark=planned.benchmark,
        planned_cell=planned.id,
        stored_cell=spec.cell,
        started=min(record.started for record in records),
        tag=spec.settings.tag,
        software=spec.software,
        samples={},
        units={},
        hardware=hardware_models(newest.hardware),
        facts={name: str(value) for name, value in facts.items() if name != HASH_FACT},
        packages=packages_of(newest),
    )
