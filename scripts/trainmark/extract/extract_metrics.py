"""Reads every planned run into reports/runs.csv."""

from collections.abc import Iterator
from pathlib import Path

from trainmark.common.files import RUNS_CSV
from trainmark.common.formats import all_metrics
from trainmark.common.handover import PROVENANCE_COLUMNS, RUN_COLUMNS, Entry, Extraction, Notice, Plan
from trainmark.common.tables import write_table
from trainmark.extract.conformance import read_conformance
from trainmark.extract.history import read_history
from trainmark.extract.runs import Extracted, extract_run


def extract_metrics(scratch: Path) -> None:
    plan = Plan.read(scratch)
    runs = [(entry, extract_run(entry, repeat)) for entry in plan.entries for repeat in entry.repeat_numbers]
    columns = RUN_COLUMNS + plan.setting_columns + PROVENANCE_COLUMNS
    write_table(RUNS_CSV, columns, (row for entry, run in runs for row in _rows(entry, run)))
    Extraction(
        runs=[run.detail for _, run in runs],
        conformance=read_conformance(plan),
        history=read_history(plan),
        notices=[
            Notice(benchmark=e.benchmark, cell=e.cell, text=text) for e, run in runs for text in run.notices
        ],
    ).write(scratch)


def _rows(entry: Entry, run: Extracted) -> Iterator[dict[str, object]]:
    detail, metrics = run.detail, all_metrics(entry)
    row = detail.model_dump(include=set(RUN_COLUMNS)) | entry.columns
    if record := detail.record:
        row |= {"started": record.started, "ended": record.ended, "hosts": " ".join(record.hosts)}
        row |= {"log": entry.log(detail.repeat), "hardware": _pairs(record.hardware)}
        revision = {"revision": str(entry.spec.revision or "")}  # so that a comparison names a changed method
        row |= {"software": _pairs(record.software | revision | record.inherited_env)}
    for name, (value, unit) in run.numbers.items():
        better = metrics[name].better if name in metrics else None
        yield row | {"metric": name, "value": float(value), "unit": unit, "better": better}
    if not run.numbers:
        yield row


def _pairs(facts: dict[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in facts.items() if value != "")
