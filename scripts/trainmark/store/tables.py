"""CSV files in which text stays text, even when a spreadsheet opens them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from trainmark.schema.files import write_atomically
from trainmark.store.text import decode

Table = list[dict[str, str]]

# With the apostrophes that may stand before it, so that escaping can be undone exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LONGEST_FIELD = 2**24


def write_table(path: Path, columns: list[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    # With \r among the line ends, the writer quotes a value that holds one.
    writer = csv.writer(text, lineterminator="\r\n")
    lines = []
    for row in ({name: name for name in columns}, *rows):
        writer.writerow(_field(row.get(name)) for name in columns)
        lines.append(text.getvalue()[:-2] + "\n")
        text.seek(text.truncate(0))
    write_atomically(path, "".join(lines))


def read_table(path: Path) -> Table:
    """As text, so that a benchmark named NA or 007 stays that. Raises ValueError for a ragged file."""
    csv.field_size_limit(_LONGEST_FIELD)
    text = decode(path.read_bytes())
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        header, *rows = [
            row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if any(row)
        ] or [[]]
    except csv.Error as error:
        raise ValueError(str(error)) from None
    if ragged := [number for number, row in enumerate(rows, start=2) if len(row) != len(header)]:
        raise ValueError(f"row {ragged[0]} does not have the {len(header)} fields of the header")
    names = list(map(_unescaped, header))
    return [dict(zip(names, map(_unescaped, row), strict=True)) for row in rows]


def _field(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text
