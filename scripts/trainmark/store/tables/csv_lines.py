"""Writes lines of CSV in which text stays text, even when a spreadsheet opens them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

# With the apostrophes that may stand before it, so that escaping can be undone exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    text = io.StringIO()
    # With \r among the line ends, the writer quotes a value that holds one.
    writer = csv.writer(text, lineterminator="\r\n")
    for row in rows:
        writer.writerow(_field(value if type(value) is str else as_text(value)) for value in row)
        yield text.getvalue()[:-2] + "\n"
        text.seek(text.truncate(0))


def as_text(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


@lru_cache(maxsize=2**12)  # most fields repeat from row to row
def _field(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
