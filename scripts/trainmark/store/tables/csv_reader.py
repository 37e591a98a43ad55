"""Reads a CSV file row by row, as trainmark or a spreadsheet has saved it, within a limit on its size."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.schema.columns import WARNINGS
from trainmark.schema.files import RUNS_CSV, SUMMARY_CSV
from trainmark.store.tables.csv_lines import unescaped
from trainmark.store.tables.earlier_columns import current_names
from trainmark.store.text import NotText, decode_stream

_MOST_BYTES = 10**9
# A runs.csv may be larger, by as much as the runs that its summary counts can account for.
_MOST_BYTES_OF_A_ROW = 2**13
_LONGEST_LINE = 2**24
_CHUNK_BYTES = 2**18
# Columns of text with which our tables end, and which mostly repeat from one row to the next.
_CLOSING_TEXT = (WARNINGS, "software", "hardware")


@dataclass
class CsvFile:
    header: list[str]
    rows: list[tuple[str, ...]]
    # We end a line with a line feed alone, and spreadsheets do not.
    has_our_line_ends: bool


def read_csv(path: os.PathLike[str], needed: Sequence[str]) -> CsvFile:
    """Read all fields as text, so that a benchmark named NA or 007 stays that. pandas accepts a cut row."""
    try:
        check_size(path)
        most_bytes = max(_MOST_BYTES, Path(path).stat().st_size)
        with Path(path).open("rb") as file:
            text = decode_stream(iter(partial(file.read, _CHUNK_BYTES), b""), errors="strict")
            return _parse(_Lines(text, path, most_bytes), needed)
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}. Name a runs.csv, or a folder with reports/ in it"
        ) from None
    except NotText as error:
        raise UserError(f"{path} {error}") from None
    except (ValueError, csv.Error) as error:
        raise damaged(path, str(error)) from None


def check_size(path: os.PathLike[str]) -> None:
    """Refuse a table that is too large, without reading it."""
    size = Path(path).stat().st_size
    if size > _MOST_BYTES and size > _counted_rows(Path(path)) * _MOST_BYTES_OF_A_ROW:
        raise _too_large(path)


def _counted_rows(table: Path) -> int:
    """Return how many rows a runs.csv has by the summary beside it, or 0 for any other table."""
    if table.name == RUNS_CSV.name:
        with suppress(UserError):
            summary = read_csv(table.with_name(SUMMARY_CSV.name), ["n"])
            column = summary.header.index("n")
            return sum(int(row[column]) if row[column].isdecimal() else 1 for row in summary.rows)
    return 0


def damaged(path: object, sign: str) -> UserError:
    return UserError(f"{path} is damaged ({sign}). Copy it again, or write it again with `trainmark report`")


def _too_large(path: object) -> UserError:
    return UserError(
        f"{path} is larger than the limit of {_MOST_BYTES / 1e9:g} GB for a table. If trainmark wrote it, "
        "name the reports/ folder that also has its summary.csv"
    )


class _Lines:
    """Splits text into lines, and remembers the last. It limits the size too, since a pipe has none."""

    def __init__(self, text: Iterable[str], path: object, most_bytes: int) -> None:
        self._text, self.path, self._most_bytes = text, path, most_bytes
        self.last = ""

    def __iter__(self) -> Iterator[str]:
        size = 0
        for piece in self._text:
            if (size := size + len(piece)) > self._most_bytes:
                raise _too_large(self.path)
            # The last line may go on in the next piece.
            *whole, self.last = io.StringIO(self.last + piece, newline="").readlines()
            yield from whole
            if len(self.last) >= _LONGEST_LINE:
                raise ValueError(f"a line has more than {_LONGEST_LINE:,} characters")
        yield self.last


def _parse(lines: _Lines, needed: Sequence[str]) -> CsvFile:
    csv.field_size_limit(_LONGEST_LINE)
    rest = iter(lines)
    # Excel may add a line that names the delimiter.
    first = next((line for line in rest if not re.fullmatch(r"sep=.\s*|[\s,;]*", line)), "")
    reader = csv.reader(chain([first], rest), delimiter=max(",;\t", key=first.count), strict=True)
    shared = cache(unescaped)  # most fields repeat in many rows, and so take memory once
    header = current_names([shared(name) for name in next(reader, [])])
    rows: list[tuple[str, ...]] = []
    if lacking := [name for name in needed if name not in header]:
        raise UserError(f"{lines.path} has no column {lacking[0]}. Name a table that trainmark wrote")
    for row in reader:
        if not any(map(str.strip, row)):
            continue
        if len(row) != len(header):
            raise ValueError(f"row {len(rows) + 2} does not have the {len(header)} fields of the header")
        rows.append(tuple(map(shared, row)))
    found = CsvFile(header, rows, has_our_line_ends="\r" not in first)
    if not lines.last.endswith(("\n", "\r")) and _may_be_cut_in_its_last_field(found):
        raise ValueError("it ends in the middle of a row")
    return found


def _may_be_cut_in_its_last_field(table: CsvFile) -> bool:
    """Judge a file without a final line end, which a spreadsheet or an editor may also leave out."""
    if len(table.rows) < 2:
        return table.has_our_line_ends
    before, last = table.rows[-2][-1], table.rows[-1][-1]
    if table.header[-1] in _CLOSING_TEXT:
        return before != last and (table.has_our_line_ends or (bool(last) and before.startswith(last)))
    return table.has_our_line_ends
