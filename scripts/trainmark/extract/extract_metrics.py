"""Reads every planned run into reports/runs.csv."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from trainmark.common import store
from trainmark.common.files import RUNS_CSV, write_atomically
from trainmark.common.handover import RUN_COLUMNS, Entry, Extraction, Notice, Plan
from trainmark.extract.conformance import read_conformance
from trainmark.extract.runs import Extracted, extract_run


def extract_metrics(scratch: Path) -> None:
    plan = Plan.read(scratch)
    table = io.StringIO()
    writer = csv.DictWriter(table, RUN_COLUMNS + plan.setting_columns, lineterminator="\n")
    writer.writeheader()
    extraction = Extraction(runs=[], conformance=read_conformance(plan), notices=[])
    for entry in plan.entries:
        for repeat in range(1, entry.repeats + 1):
            run = extract_run(entry, repeat)
            writer.writerows(_rows(entry, run))
            extraction.runs.append(run.detail)
            extraction.notices += [
                Notice(benchmark=entry.benchmark, cell=entry.cell, text=t) for t in run.notices
            ]
    write_atomically(RUNS_CSV, table.getvalue())
    extraction.write(scratch)


def _rows(entry: Entry, run: Extracted) -> Iterator[dict[str, object]]:
    detail = run.detail
    row = detail.model_dump(include=set(RUN_COLUMNS)) | entry.columns
    if record := detail.record:
        log = store.log_path(entry.cell, detail.repeat)
        row |= {"started": record.started, "ended": record.ended, "hosts": " ".join(record.hosts), "log": log}
    for metric, (value, unit) in run.numbers.items():
        yield row | {"metric": metric, "value": f"{value:.15g}", "unit": unit}
    if not run.numbers:
        yield row
