"""The CSV files of a report, to and from DataFrames."""

import csv
import io
import math
import os
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from trainmark.schema.analysis import Analysis
from trainmark.schema.errors import UserError
from trainmark.schema.files import write_atomically
from trainmark.schema.masking import Masker
from trainmark.store import Store
from trainmark.store.csv_lines import csv_lines, unescaped
from trainmark.store.ownership import refuse_foreign
from trainmark.store.reports import OPTIONAL_TABLES, remove_if_ours
from trainmark.store.text import decode

_NEEDED = ("benchmark", "cell", "repeat", "status", "metric", "value")
_LONGEST_FIELD = 2**24


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, "".join(csv_lines([list(table.columns), *table.to_numpy(object).tolist()])))


def write_tables(store: Store, analysis: Analysis) -> None:
    wanted = [name for name, table in analysis.tables.items() if len(table) or name not in OPTIONAL_TABLES]
    refuse_foreign(store.root / name for name in wanted)
    for name in analysis.tables:  # first, so that an interruption leaves no mix of old and new tables
        remove_if_ours(store.root / name)
    for name in wanted:
        write_table(store.root / name, analysis.tables[name])


def read_table(path: os.PathLike[str]) -> pd.DataFrame:
    """As text, so that a benchmark named NA or 007 stays that. pandas would accept a row cut short."""
    csv.field_size_limit(_LONGEST_FIELD)
    try:
        text = re.sub(r"^sep=.\r?\n", "", decode(Path(path).read_bytes()))  # a line that Excel may add
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        header, *rows = [list(map(unescaped, row)) for row in lines if any(row)] or [[]]
        if ragged := [number for number, row in enumerate(rows, start=2) if len(row) != len(header)]:
            raise ValueError(f"row {ragged[0]} does not have the {len(header)} fields of the header")
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}. Name a runs.csv, or a folder with reports/ in it"
        ) from None
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path} is damaged ({error}). Write it again with `trainmark report`") from None
    table = pd.DataFrame(rows, columns=header, dtype=object)
    return table.loc[:, ~table.columns.duplicated(keep="last")]


def read_runs(path: os.PathLike[str]) -> pd.DataFrame:
    """A runs.csv of any release, also one that a spreadsheet has saved."""
    runs = read_table(path)
    if runs.empty or (lacking := [name for name in _NEEDED if name not in runs]):
        raise UserError(f"{path} has no {'runs' if runs.empty else f'column {lacking[0]}'}. Name a runs.csv")
    values = [_number(text, path, row) for row, text in enumerate(runs["value"], start=2)]
    masker = Masker()  # an earlier release wrote secrets as they were
    masked = {name: [masker.value(name, text) for text in runs[name]] for name in runs.columns}
    return pd.DataFrame(masked, dtype=object).assign(
        value=values, status=runs["status"].str.strip().str.lower()
    )


def _number(text: str, path: object, row: int) -> float:
    with suppress(ValueError):
        if not text or math.isfinite(float(text)):
            return float(text or "nan")
    remedy = "Use the file as trainmark wrote it"
    if re.fullmatch(r"[-+]?[\d.]+,[\d,.eE+-]+", text):
        remedy = "It has a decimal comma, or one between thousands. Save the file with decimal points alone"
    raise UserError(f"{path}, row {row}: '{text}' is no number. {remedy}")
