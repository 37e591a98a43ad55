"""A cell as a table of runs has it: how its repeats ended, which of them count, and their values."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from trainmark.schema.columns import CELL_KEY
from trainmark.schema.run import hardware_models
from trainmark.schema.status import WITH_NUMBERS, Status, most_runs_failed

if TYPE_CHECKING:
    from pandas import DataFrame


class RunRow(NamedTuple):
    """One metric of one run, as a row of runs.csv has it. A run without numbers has one row, too."""

    repeat: int
    status: str
    metric: str = ""
    value: float = math.nan
    unit: str = ""
    reason: str = ""
    started: str = ""
    hosts: str = ""
    better: str = ""
    hardware: str = ""
    software: str = ""
    reduce: str = ""
    warnings: str = ""


@dataclass(eq=False)
class Cell:
    """The part that the cells of a report and those of a comparison share."""

    benchmark: str
    id: str
    run_rows: list[RunRow]

    @cached_property
    def statuses(self) -> set[str]:
        return {row.status for row in self.run_rows}

    @property
    def has_stale_runs(self) -> bool:
        return Status.STALE in self.statuses

    @cached_property
    def repeats(self) -> int:
        return len({row.repeat for row in self.run_rows})

    @cached_property
    def ok_repeats(self) -> int:
        return len({row.repeat for row in self.run_rows if row.status in WITH_NUMBERS})

    @cached_property
    def counted_rows(self) -> list[RunRow]:
        """Return the rows of the good runs that had the same processor and GPU models as the newest of them.

        A cell most of whose runs failed has none.
        """
        good = [row for row in self.run_rows if row.status in WITH_NUMBERS]
        runs = {(row.repeat, row.status) for row in self.run_rows}
        if not good or most_runs_failed(status for _, status in runs):
            return []
        models = {text: hardware_models(facts_in(text)) for text in {row.hardware for row in good}}
        newest = max(good, key=lambda row: row.started)
        return [row for row in good if models[row.hardware] == models[newest.hardware]]

    @cached_property
    def samples(self) -> dict[str, dict[int, float]]:
        """Return each metric's value in each counted repeat."""
        samples: dict[str, dict[int, float]] = {}
        for row in self.counted_rows:
            if row.metric:
                samples.setdefault(row.metric, {})[row.repeat] = row.value
        return samples

    @cached_property
    def units(self) -> dict[str, str]:
        return {row.metric: row.unit for row in self.counted_rows if row.metric}

    def values(self, metric: str) -> list[float]:
        return list(self.samples.get(metric, {}).values())

    def is_positive(self, metric: str) -> bool:
        """Tell whether it has values, and all are above zero, as a ratio needs them."""
        return min(self.values(metric), default=0) > 0


def rows_by_cell(runs: "DataFrame") -> dict[tuple[str, str], list[RunRow]]:
    """Split a table of runs by benchmark and cell id. A DataFrame for each cell would take seconds."""
    table = runs.reindex(columns=[*CELL_KEY, *RunRow._fields], fill_value="")
    rows = defaultdict(list)
    for benchmark, cell, *fields in table.to_numpy(object).tolist():
        rows[benchmark, cell].append(RunRow(*fields))
    return rows


def facts_in(text: str) -> dict[str, str]:
    """Parse a field of the column `hardware` or `software`."""
    return {name: value for name, _, value in (pair.partition("=") for pair in text.split("; ")) if name}
