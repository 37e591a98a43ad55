"""The cells of one side of a comparison, from the rows of a runs.csv, and their partners on the other."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.common.errors import UserError
from trainmark.common.files import runs_table
from trainmark.common.handover import PROVENANCE_COLUMNS, RUN_COLUMNS
from trainmark.common.tables import Table, read_table

_NEEDED = ("benchmark", "cell", "repeat", "status", "metric", "value")
# What says which kind of cell it is, and so is compared even if one file has no such column.
_KIND = ("model", "command", "task")
# Ignored in this order, each only by the cells that found no partner before.
CIRCUMSTANCES = (
    ("tag",),
    ("environment", "setup", "data_path"),
    ("partition", "constraint", "nodelist"),
    ("nodes", "workers_per_node"),
)


@dataclass(eq=False)
class Side:
    benchmark: str
    settings: dict[str, str]
    rows: Table = field(default_factory=list)

    @property
    def trouble(self) -> str:
        """Empty if every run is ok."""
        bad = [row for row in self.rows if row["status"] != "ok"]
        return ": ".join(filter(None, [bad[0]["status"], bad[0].get("reason")])) if bad else ""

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
            raise UserError(
                f"{path}, row {number}: '{row['value']}' is no number. Use the file as trainmark wrote it"
            )
    return rows


def _is_finite(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def sides_of(rows: Table) -> list[Side]:
    sides: dict[tuple[str, str], Side] = {}
    for row in rows:
        if (key := (row["benchmark"], row["cell"])) not in sides:
            settings = {
                name: text for name, text in row.items() if name not in RUN_COLUMNS + PROVENANCE_COLUMNS
            }
            sides[key] = Side(row["benchmark"], settings)
        sides[key].rows.append(row)
    return list(sides.values())


def pair_up(old: list[Side], new: list[Side]) -> dict[Side, Side]:
    """From old to new, where the partner is beyond doubt."""
    compared = {*_KIND, *(old[0].settings.keys() & new[0].settings.keys())}
    pairs: dict[Side, Side] = {}
    for ignored in ((), *CIRCUMSTANCES):
        compared -= set(ignored)
        for by_name in (True, False):
            groups: dict[object, tuple[list[Side], list[Side]]] = defaultdict(lambda: ([], []))
            taken = {*pairs, *pairs.values()}
            for index, sides in enumerate((old, new)):
                for side in (side for side in sides if side not in taken):
                    # Logs have no model or command to be known by, only their benchmark.
                    named = by_name or not any(side.settings.get(name) for name in _KIND)
                    key = (
                        named and side.benchmark,
                        *(side.settings.get(name, "") for name in sorted(compared)),
                    )
                    groups[key][index].append(side)
            pairs |= {olds[0]: news[0] for olds, news in groups.values() if len(olds) == len(news) == 1}
    return pairs
