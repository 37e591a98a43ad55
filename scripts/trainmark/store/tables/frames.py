"""Converts the CSV files of a report to and from DataFrames."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from trainmark.messages.errors import UserError
from trainmark.schema.files import RUNS_CSV, SUMMARY_CSV
from trainmark.store import Store
from trainmark.store.ownership import refuse_foreign
from trainmark.store.reports import OPTIONAL_TABLES, remove_if_ours
from trainmark.store.tables.csv_lines import csv_lines
from trainmark.store.tables.csv_reader import CsvFile, damaged, read_csv
from trainmark.store.tables.cut_tables import ends_inside_a_run, lacks_last_figures, lacks_last_runs
from trainmark.store.tables.earlier_columns import with_framework
from trainmark.system.file_contents import write_atomically
from trainmark.system.secrets.masking import Masker

_NEEDED = ("benchmark", "cell", "repeat", "status", "metric", "value")
_NEEDED_IN_SUMMARY = ("benchmark", "cell", "status", "metric", "n", "value")


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, "".join(csv_lines([list(table.columns), *table.to_numpy(object).tolist()])))


def write_tables(store: Store, tables: Mapping[Path, pd.DataFrame]) -> None:
    wanted = [name for name, table in tables.items() if len(table) or name not in OPTIONAL_TABLES]
    refuse_foreign(store.root / name for name in wanted)
    for name in tables:  # first, so that an interruption leaves no mix of old and new tables
        remove_if_ours(store.root / name)
    for name in wanted:
        write_table(store.root / name, tables[name])


def read_table(path: os.PathLike[str], needed: Sequence[str] = ()) -> pd.DataFrame:
    """Read any of our tables, with every field as text."""
    return _frame(read_csv(path, needed))


def read_runs_as_text(path: os.PathLike[str]) -> pd.DataFrame:
    """Read a runs.csv, and refuse it if it or the summary.csv beside it shows that it has lost its end."""
    file = read_csv(path, _NEEDED)
    runs = with_framework(_frame(file))
    if runs.empty:
        raise UserError(f"{path} has no runs. Name a runs.csv")
    if "" in (cells := list(runs["cell"])):
        raise UserError(f"{path}, row {cells.index('') + 2} names no cell. Remove added rows, such as totals")
    if not file.has_our_line_ends:  # whoever saved it from a spreadsheet may have dropped rows on purpose
        return runs
    summary = _summary_beside(Path(path))
    if summary is not None and lacks_last_runs(runs, summary):
        raise damaged(path, f"it ends before the last runs that the {SUMMARY_CSV.name} beside it counts")
    if ends_inside_a_run(runs):
        raise damaged(path, "its last run lacks its last metrics")
    return runs


def read_summary(path: Path, runs: pd.DataFrame) -> pd.DataFrame:
    """Read a summary.csv as text, and refuse it if the report's runs show that it has lost its end."""
    file = read_csv(path, _NEEDED_IN_SUMMARY)
    summary = _frame(file)
    if file.has_our_line_ends and lacks_last_figures(summary, runs):
        raise damaged(path, f"it ends before the last runs of the {RUNS_CSV.name} beside it")
    return summary


def read_runs(path: os.PathLike[str]) -> pd.DataFrame:
    """Read a runs.csv of any release, also one that a spreadsheet has saved, with secrets masked."""
    runs = read_runs_as_text(path)
    masker = Masker()  # an earlier release wrote secrets as they were
    masked = {name: [masker.value(name, text) for text in runs[name]] for name in runs.columns}
    return pd.DataFrame(masked, dtype=object).assign(
        value=numbers(runs["value"], path), status=runs["status"].str.strip().str.lower()
    )


def numbers(texts: Iterable[str], path: object) -> list[float]:
    """Convert a column of this file to numbers, with NaN for an empty field."""
    return [_number(text, path, row) for row, text in enumerate(texts, start=2)]


def _frame(file: CsvFile) -> pd.DataFrame:
    table = pd.DataFrame(file.rows, columns=file.header, dtype=object)
    return table.loc[:, ~table.columns.duplicated(keep="last")]


def _summary_beside(runs: Path) -> pd.DataFrame | None:
    """Return the summary of the report that these runs belong to, if it is there and can be read."""
    if runs.name == RUNS_CSV.name:
        with suppress(UserError):
            return read_table(runs.with_name(SUMMARY_CSV.name), _NEEDED_IN_SUMMARY)
    return None


def _number(text: str, path: object, row: int) -> float:
    with suppress(ValueError):
        if not text or math.isfinite(float(text)):
            return float(text or "nan")
    remedy = "Use the file as trainmark wrote it"
    if re.fullmatch(r"[-+]?[\d.]+,[\d,.eE+-]+", text):
        remedy = "It has a decimal comma, or one between thousands. Save the file with decimal points alone"
    raise UserError(f"{path}, row {row}: '{text}' is no number. {remedy}")
