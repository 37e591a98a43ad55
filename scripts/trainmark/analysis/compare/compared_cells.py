"""The cells of one side of a comparison. They come from a runs.csv alone, so they have no plan."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from trainmark.analysis.cell import Cell, RunRow, facts_in, rows_by_cell
from trainmark.schema import packages
from trainmark.schema.columns import (
    CELL_KEY,
    PROVENANCE_COLUMNS,
    REDUCE,
    RUN_COLUMNS,
    WARNINGS,
    WARNINGS_SEPARATOR,
)
from trainmark.schema.metric import RUNNER_UNITS
from trainmark.schema.run import hardware_models
from trainmark.schema.status import WITH_NUMBERS

_NO_SETTINGS = (*RUN_COLUMNS, *PROVENANCE_COLUMNS, REDUCE, WARNINGS)


@dataclass(eq=False)
class ComparedCell(Cell):
    # Its settings and params, as the table spells them.
    columns: dict[str, str]
    # The metric that is compared. The next fields are about it.
    metric: str
    # For each hash of packages, their versions, as far as its table lists them.
    package_lists: dict[str, dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.read(self.metric)

    def read(self, metric: str, values: Mapping[int, float] | None = None) -> None:
        """Compare it in this metric from now on. `values`, by repeat, take the place of the table's."""
        rows = [row for row in self.counted_rows if row.metric == metric and not math.isnan(row.value)]
        first = rows[0] if rows else RunRow(0, "")
        self.metric = metric
        self.numbers = list(values.values()) if values else [row.value for row in rows]
        # By the repeat as a text, which is how a table has it.
        self.by_repeat = {str(n): value for n, value in (values or {r.repeat: r.value for r in rows}).items()}
        # `reduce` is empty in the table of an earlier release.
        self.unit, self.better, self.reduce = first.unit, first.better, first.reduce
        # The processor and GPU models; empty if they are not known.
        self.hardware = hardware_models(facts_in(first.hardware))

    @cached_property
    def printed(self) -> list[frozenset[str]]:
        """Return the metrics that its program printed or timed, for each counted run."""
        metrics = defaultdict(set)
        for row in self.counted_rows:
            metrics[row.repeat].add(row.metric)
        return [frozenset(names - {"", *RUNNER_UNITS}) for names in metrics.values()]

    @cached_property
    def trouble(self) -> str:
        """Quote the status and the reason of its first run without numbers, if it has one."""
        bad = next((row for row in self.run_rows if row.status not in WITH_NUMBERS), None)
        return ": ".join(filter(None, [bad.status, bad.reason])) if bad else ""

    @cached_property
    def all_measurements(self) -> frozenset[object]:
        """Return what tells its runs from any others."""
        return self._identities(self.run_rows)

    @property
    def measurements(self) -> frozenset[object]:
        """Identify its runs by the compared metric, to notice when both sides are the same runs."""
        own = [row for row in self.run_rows if row.metric == self.metric or row.status not in WITH_NUMBERS]
        return self._identities(own or self.run_rows)

    @cached_property
    def facts(self) -> dict[str, set[str]]:
        """Return the values that its runs had for each fact of their hosts, hardware and software."""
        found: dict[str, set[str]] = defaultdict(set)
        for hosts, hardware, software in dict.fromkeys(
            (r.hosts, r.hardware, r.software) for r in self.run_rows
        ):
            for name, value in ({"hosts": hosts} | facts_in(hardware) | facts_in(software)).items():
                found[name].update(filter(None, [value]))
        found.pop(packages.LIST_FACT, None)
        return found

    @property
    def warnings(self) -> list[str]:
        texts = (text for row in self.run_rows for text in row.warnings.split(WARNINGS_SEPARATOR))
        return list(dict.fromkeys(filter(None, texts)))

    def _identities(self, rows: list[RunRow]) -> frozenset[object]:
        # The label before the hash may have lost a secret, and a spreadsheet may have dropped decimals.
        cell_hash = self.id.rpartition("-")[2]
        return frozenset((row.status, cell_hash, row.repeat, row.started, f"{row.value:.8g}") for row in rows)


def compared_cells(runs: pd.DataFrame, metric: str) -> list[ComparedCell]:
    names = [name for name in runs.columns if name not in _NO_SETTINGS]
    # A spreadsheet may have added decimals to the repeats.
    rows = rows_by_cell(runs.assign(repeat=runs["repeat"].astype(str).str.removesuffix(".0")))
    firsts = runs.drop_duplicates(CELL_KEY)[[*CELL_KEY, *names]].to_numpy(object).tolist()
    lists = _package_lists(set(runs.get("software", ())))
    return [
        ComparedCell(
            benchmark, cell, rows[benchmark, cell], dict(zip(names, settings, strict=True)), metric, lists
        )
        for benchmark, cell, *settings in firsts
    ]


def _package_lists(software: set[str]) -> dict[str, dict[str, str]]:
    return {
        facts.get(packages.HASH_FACT, ""): packages.from_text(facts[packages.LIST_FACT])
        for facts in map(facts_in, software)
        if packages.LIST_FACT in facts
    }
