"""The cells of one side of a comparison, from the rows of a runs.csv."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.schema.errors import UserError
from trainmark.schema.files import runs_table
from trainmark.schema.handover import PROVENANCE_COLUMNS, RUN_COLUMNS, WARNINGS_COLUMNS
from trainmark.schema.masking import Masker
from trainmark.store.tables import Table, read_table

_NEEDED = ("benchmark", "cell", "repeat", "status", "metric", "value")


@dataclass(eq=False)
class ComparedCell:
    benchmark: str
    settings: dict[str, str]
    rows: Table = field(default_factory=list)

    @property
    def trouble(self) -> str:
        """Empty if every run is ok."""
        bad = [row for row in self.rows if row["status"] != "ok"]
        return ": ".join(filter(None, [bad[0]["status"], bad[0].get("reason")])) if bad else ""

    @property
    def repeats(self) -> int:
        return len({row["repeat"] for row in self.rows})

    @property
    def ok_repeats(self) -> int:
        return len({row["repeat"] for row in self.rows if row["status"] == "ok"})

    @property
    def tally(self) -> str:
        return f"{self.ok_repeats} of {self.repeats} repeats ok"

    @property
    def warnings(self) -> list[str]:
        columns = [name for name in WARNINGS_COLUMNS if name not in self.settings]
        texts = (text for row in self.rows for name in columns for text in row.get(name, "").split(" | "))
        return list(dict.fromkeys(filter(None, texts)))

    def unit(self, metric: str) -> str:
        return next((row.get("unit", "") for row in self.rows if row["metric"] == metric), "")

    def declared_better(self, metric: str) -> str:
        return next((row.get("better", "") for row in self.rows if row["metric"] == metric), "")

    def measurements(self, metric: str) -> Table:
        """Of the ok runs on the newest one's processor and GPU models."""
        rows = [
            row for row in self.rows if row["status"] == "ok" and row["metric"] == metric and row["value"]
        ]
        models = [[facts_of(row, "hardware").get(part) for part in ("cpu", "gpu")] for row in rows]
        newest = max(range(len(rows)), key=lambda index: rows[index].get("started", ""), default=0)
        return [row for row, model in zip(rows, models, strict=True) if model == models[newest]]


def facts_of(row: dict[str, str], column: str) -> dict[str, str]:
    return {
        name: value
        for name, _, value in (pair.partition("=") for pair in row.get(column, "").split("; "))
        if name
    }


def load_runs(place: Path) -> Table:
    path = runs_table(place)
    try:
        rows = read_table(path)
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}. Name a runs.csv, or a folder with reports/ in it"
        ) from None
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Write it again with `trainmark report`") from None
    if not rows or (lacking := [name for name in _NEEDED if name not in rows[0]]):
        raise UserError(f"{path} has no {f'column {lacking[0]}' if rows else 'runs'}. Name a runs.csv")
    for number, row in enumerate(rows, start=2):
        if row["value"] and not _is_finite(row["value"]):
            has_comma = re.fullmatch(r"[-+]?[\d.]+,[\d,.eE+-]+", row["value"])
            remedy = (
                "It has a decimal comma, or one between thousands. Save the file with decimal points alone"
                if has_comma
                else "Use the file as trainmark wrote it"
            )
            raise UserError(f"{path}, row {number}: '{row['value']}' is no number. {remedy}")
    masker = Masker()  # an earlier release wrote secrets as they were
    return [{name: masker.value(name, text) for name, text in row.items()} for row in rows]


def _is_finite(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def compared_cells(rows: Table) -> list[ComparedCell]:
    columns = list(rows[0])
    # By position, since a param may have the name of a column that a later release added.
    added = columns[columns.index("software") :] if "software" in columns else []
    ours = {*RUN_COLUMNS, *PROVENANCE_COLUMNS, *added}
    cells: dict[tuple[str, str], ComparedCell] = {}
    for row in rows:
        if (key := (row["benchmark"], row["cell"])) not in cells:
            settings = {name: text for name, text in row.items() if name not in ours}
            cells[key] = ComparedCell(row["benchmark"], settings)
        cells[key].rows.append(row)
    return list(cells.values())
