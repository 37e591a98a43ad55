"""Reads every planned run into reports/runs.csv."""

from collections.abc import Iterator
from pathlib import Path

from trainmark.extract.conformance import read_conformance
from trainmark.extract.history import read_history
from trainmark.extract.redaction import Redactor
from trainmark.extract.runs import Extracted, extract_run
from trainmark.schema.files import RUNS_CSV, digest
from trainmark.schema.formats import all_metrics
from trainmark.schema.handover import PROVENANCE_COLUMNS, RUN_COLUMNS, Entry, Extraction, Notice, Plan
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.store.tables import write_table
from trainmark.system.dependencies import HASH_LENGTH
from trainmark.system.machine import inherited_env

_MOST_FILES = 50


def extract_metrics(scratch: Path) -> None:
    plan = Plan.read(scratch)
    runs = [(entry, extract_run(entry, repeat)) for entry in plan.entries for repeat in entry.repeat_numbers]
    columns, redactor = RUN_COLUMNS + plan.setting_columns + PROVENANCE_COLUMNS, Redactor(plan)
    write_table(RUNS_CSV, columns, (redactor.data(row) for entry, run in runs for row in _rows(entry, run)))
    extraction = Extraction(
        plan=plan,
        runs=[run.detail for _, run in runs],
        conformance=read_conformance(plan),
        history=read_history(plan),
        notices=[
            Notice(benchmark=entry.benchmark, cell=entry.cell, repeat=run.detail.repeat, text=text)
            for entry, run in runs
            for text in run.notices
        ],
    )
    redactor.record(extraction).write(scratch)


def _rows(entry: Entry, run: Extracted) -> Iterator[dict[str, object]]:
    detail, metrics = run.detail, all_metrics(entry)
    row = detail.model_dump(include=set(RUN_COLUMNS)) | entry.columns
    if record := detail.record:
        row |= {"started": record.started, "ended": record.ended, "hosts": " ".join(record.hosts)}
        row |= {"log": entry.log(detail.repeat), "hardware": _pairs(record.hardware)}
        row |= {"software": _pairs(_software(entry.spec, record))}
    for name, (value, unit) in run.numbers.items():
        better = metrics[name].better if name in metrics else None
        yield row | {"metric": name, "value": float(value), "unit": unit, "better": better}
    if not run.numbers:
        yield row


def _software(spec: Spec, record: Run) -> dict[str, str]:
    """All by which a comparison can say what differs. The revision stands for our own method."""
    facts = record.software | {"revision": str(spec.revision or "")} | inherited_env(record.inherited_env)
    facts |= record.git | {"packages": digest(record.packages)[:HASH_LENGTH] if record.packages else ""}
    inputs = {name: text[:HASH_LENGTH] for name, text in spec.inputs.items()}
    code = record.code if len(record.code) <= _MOST_FILES else {"files": digest(record.code)[:HASH_LENGTH]}
    for kind, found in (("input", record.inputs or inputs), ("code", code), ("variable", record.variables)):
        facts |= {f"{kind} {name}": text or "unset" for name, text in found.items()}
    return facts


def _pairs(facts: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}".replace("; ", ", ") for name, value in facts.items() if value != "")
