"""The functions that Python programs call."""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from trainmark.analysis.analyse import analyse
from trainmark.extract.extraction import extract
from trainmark.messages.errors import UserError
from trainmark.plan.stored.from_results import find_store, stored_plan
from trainmark.schema.columns import (
    CELL_KEY,
    HISTORY_COLUMNS,
    RATIO_COLUMNS,
    RESERVED_COLUMNS,
)
from trainmark.schema.files import (
    HISTORY_CSV,
    RATIOS_CSV,
    RESULTS,
    RUNS_CSV,
    SUMMARY_CSV,
    SUMMARY_MD,
    runs_table,
)
from trainmark.schema.settings import TrainingSettings
from trainmark.store.ownership import is_of_an_earlier_release
from trainmark.store.tables.csv_lines import as_text
from trainmark.store.tables.frames import numbers, read_runs_as_text, read_summary, read_table
from trainmark.system.folders import workflow_root

# These columns are always text, whatever their values look like.
_TEXT = {
    *RESERVED_COLUMNS,
    "tag",
    "command",
    "task",
    "environment",
    "partition",
    "constraint",
    "nodelist",
    "gpu_type",
    "machine",
}
_TEXT -= {"repeat", "n", "value", "ci_low", "ci_high"}
_FLOATS = ("value", "ci_low", "ci_high")
_TABLES = RUNS_CSV, SUMMARY_CSV, RATIOS_CSV, HISTORY_CSV
_TYPES: dict[object, Any] = {int: "Int64", float: float, bool: "boolean"}
_TYPE_WHEN_EMPTY = {each.name: _TYPES[each.type] for each in fields(TrainingSettings) if each.type in _TYPES}
_TYPE_WHEN_EMPTY |= {"n": "Int64"}
# Not 007 or 1.10, which would lose what tells them from 7 and 1.1.
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)?(\.(0|\d*[1-9]))?(?<=\d)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Results:
    """The tables of reports/, as DataFrames with the same columns."""

    runs: pd.DataFrame
    summary: pd.DataFrame
    ratios: pd.DataFrame
    history: pd.DataFrame


def load(folder: str | os.PathLike[str] = ".") -> Results:
    """Load the results in the folder in which the workflow ran, as its latest report shows them.

    Without a report, they are worked out from results/. Nothing is written, and nothing is run.
    """
    root = Path(folder).expanduser()
    if root.is_file():
        raise UserError(f"{root} is a file. Name the folder in which the workflow ran, or its reports/.")
    paths = [runs_table(root), *(runs_table(root).parent / each.name for each in _TABLES[1:])]
    has_report = paths[0] != root and paths[1].is_file()
    # The report of an earlier release lacks tables, and may have numbers that we no longer vouch for.
    is_earlier = not paths[-1].is_file() or is_of_an_earlier_release(paths[0].with_name(SUMMARY_MD.name))
    if has_report and not (is_earlier and (root / RESULTS).is_dir()):
        tables = _read_report(*paths)
    else:
        store = find_store(root)
        analysis = analyse(extract(stored_plan(store), store))
        tables = [analysis.tables[name].map(as_text) for name in _TABLES]
    runs, summary, ratios, history = map(_typed, tables, paths)
    changes = numbers(tables[-1]["change"], paths[-1])  # elsewhere, a param may have that name
    return Results(runs, summary, ratios, history.assign(change=pd.Series(changes, dtype=float)))


def snakefile() -> str:
    """Return the path of the workflow, for a Snakemake `module`."""
    return str(workflow_root() / "Snakefile")


def _read_report(runs: Path, summary: Path, ratios: Path, history: Path) -> list[pd.DataFrame]:
    tables = [read_runs_as_text(runs)]
    tables.append(read_summary(summary, tables[0]))
    for path, columns in ((ratios, RATIO_COLUMNS), (history, HISTORY_COLUMNS)):
        tables.append(read_table(path, CELL_KEY) if path.is_file() else pd.DataFrame(columns=columns))
    return tables


def _typed(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Series(numbers(texts, path), dtype=float)
            if name in _FLOATS
            else _typed_column(str(name), texts.mask(texts == ""))
            for name, texts in table.items()
        }
    )


def _typed_column(name: str, texts: "pd.Series[Any]") -> "pd.Series[Any]":
    given = set(texts.dropna())
    if name in ("started", "ended"):
        # Once a spreadsheet has rewritten a time, its zone and the order of its day and month are unknown.
        return pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
    if not given and name in _TYPE_WHEN_EMPTY:
        return texts.astype(_TYPE_WHEN_EMPTY[name])
    if given and name not in _TEXT and not any(re.search(r"\d{16}", text) for text in given):
        if given <= {"true", "false"}:
            return texts.map({"true": True, "false": False}).astype("boolean")
        if all(map(_PLAIN_NUMBER.fullmatch, given)) and len(set(map(float, given))) == len(given):
            is_whole = all(re.fullmatch(r"[-+]?\d+", text) for text in given)
            return texts.astype(float).astype("Int64") if is_whole else texts.astype(float)
    return texts.fillna("").astype(str)
