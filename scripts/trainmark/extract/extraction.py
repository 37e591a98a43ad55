"""Reads every planned run into one table."""

import math
from collections.abc import Iterator

import pandas as pd

from trainmark.extract.redaction import Redactor
from trainmark.extract.result import Extraction
from trainmark.extract.runs.conformance import read_conformance, refuse_nonconforming
from trainmark.extract.runs.provenance import packages_of, software_facts
from trainmark.extract.runs.run import ExtractedRun
from trainmark.extract.runs.search import read_probes, runs_of
from trainmark.extract.runs.untagged_ranks import refuse_untagged_ranks
from trainmark.extract.stored.history import read_history
from trainmark.messages.errors import UserError
from trainmark.plan.schedule.partners import note_partner_runs
from trainmark.schema import packages
from trainmark.schema.columns import (
    DISTURBED_FACT,
    DIVERGED_FACT,
    PROVENANCE_COLUMNS,
    REDUCE,
    RUN_COLUMNS,
    STEP_SHAPES_FACT,
    UNKNOWN_SHAPES,
)
from trainmark.schema.fastest import SKIPPED_FACT
from trainmark.schema.plan import Notice, Plan, PlannedCell
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.tables.frames import read_runs
from trainmark.workloads import all_metrics


def extract(plan: Plan, store: Store, with_history: bool = True) -> Extraction:
    """Read the runs, history and baseline of a plan, with all secrets masked."""
    note_partner_runs(plan, store)
    runs = [
        (planned, run) for planned in plan.cells for run in runs_of(planned, planned.repeat_numbers, store)
    ]
    refuse_nonconforming(runs, plan, store)
    refused = refuse_untagged_ranks(runs, store)
    history = read_history(plan, store, runs) if with_history else []
    redactor = Redactor(plan, printed=(secret for _, run in runs for secret in run.secrets))
    columns = [*RUN_COLUMNS, *plan.setting_columns, *PROVENANCE_COLUMNS, REDUCE]
    blank = dict.fromkeys(columns, "") | {"value": math.nan}
    rows, listed = [], set[object]()
    for planned, run in runs:
        own = [blank | row for row in _rows(planned, run, redactor)]
        _list_packages(own[0], run.detail.record, listed, redactor)
        rows += own
    # An acceptance that could get none of its nodes has no cells.
    table = pd.DataFrame(rows, columns=None if rows else columns, dtype=object)
    extraction = Extraction(
        plan=plan,
        runs=table.astype({"repeat": int, "value": float}),
        details=[run.detail for _, run in runs],
        conformance=read_conformance(plan, store),
        history=[each for each in history if (each.benchmark, each.planned_cell) not in refused],
        probes=[probe for planned in plan.cells for probe in read_probes(planned, store)],
        notices=[
            Notice(benchmark=planned.benchmark, diagnostic=notice, cell=planned.id, repeat=run.detail.repeat)
            for planned, run in runs
            for notice in run.notices
        ],
    )
    try:
        extraction.baseline = read_runs(store.locate(plan.baseline)) if plan.baseline else ""
    except UserError as error:
        extraction.baseline = str(error)
    return redactor.masked(extraction)


def _rows(planned: PlannedCell, run: ExtractedRun, redactor: Redactor) -> Iterator[dict[str, object]]:
    """Yield a run's rows of runs.csv: one for each metric, or a single one if it has none."""
    detail, metrics = run.detail, all_metrics(planned)
    row = {name: getattr(detail, name) for name in ("benchmark", "cell", "repeat", "reason", "log")}
    row |= {"status": detail.status.value} | planned.columns
    if record := detail.record:
        row |= {"started": record.started, "ended": record.ended, "hosts": " ".join(record.hosts)}
        disturbance = {DISTURBED_FACT: "yes"} if record.status is Status.INVALID else {}
        row |= {"hardware": _pairs(record.hardware | disturbance)}
        software = software_facts(planned.spec, record)
        if record.timed and "steps_per_second" in run.numbers:
            software[STEP_SHAPES_FACT] = _step_shapes(planned, record)
        software[DIVERGED_FACT] = " ".join(run.diverged)
        row |= {"software": _pairs(software)}
    if planned.fastest and detail.status is Status.SKIPPED:
        row |= {"software": _pairs({SKIPPED_FACT: "find_fastest"})}
    row = redactor.masked(row)
    for name, (value, unit) in run.numbers.items():
        better = metrics[name].better if name in metrics else None
        source = "throughput" if name in ("tflops", "mfu") and name not in run.reductions else name
        how = {"unit": unit, "better": better or "", REDUCE: run.reductions.get(source, "")}
        # As the file will have it, so that figures follow from the file alone.
        yield row | {"metric": name, "value": float(f"{value:.15g}")} | how
    if not run.numbers:
        yield row


def _list_packages(
    row: dict[str, object], record: Run | None, listed: set[object], redactor: Redactor
) -> None:
    """Add a run's packages to its row, unless an earlier row of its benchmark and environment has them."""
    found = packages_of(record) if record else {}
    if found and (key := (row["benchmark"], row.get("environment"), frozenset(found.items()))) not in listed:
        listed.add(key)
        row["software"] = f"{row['software']}; {packages.LIST_FACT}={redactor.text(packages.as_text(found))}"


def _step_shapes(planned: PlannedCell, record: Run) -> str:
    """Describe the inputs of a step. The record has those of one rank, and more ranks do more work."""
    ranks = max(planned.spec.settings.workers, record.loaded.ranks if record.loaded else 0)
    if not record.step_shapes:
        return UNKNOWN_SHAPES
    return f"{record.step_shapes} on {ranks} ranks" if ranks > 1 else record.step_shapes


def _pairs(facts: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}".replace("; ", ", ") for name, value in facts.items() if value != "")
