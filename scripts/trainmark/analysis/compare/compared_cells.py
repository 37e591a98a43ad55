"""The cells of one side of a comparison, from a table of runs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile

import pandas as pd

from trainmark.analysis.cells import by_cell, counted_runs, facts_in
from trainmark.schema.catalog import TENSORFLOW
from trainmark.schema.columns import (
    CELL_KEY,
    PROVENANCE_COLUMNS,
    REDUCE_COLUMNS,
    RUN_COLUMNS,
    WARNINGS_COLUMNS,
    WARNINGS_SEPARATOR,
)
from trainmark.schema.metric import RUNNER_UNITS
from trainmark.schema.run import hardware_models
from trainmark.schema.status import WITH_NUMBERS


@dataclass(eq=False)
class ComparedCell:
    benchmark: str
    id: str
    # Its settings and params, as the table spells them.
    columns: dict[str, str]
    # Of the compared metric: the value in each counted run, its unit, and its `better` if it has one.
    values: list[float]
    unit: str
    better: str
    # How the values of a log became one number; empty in the table of an earlier release.
    reduce: str
    # For each counted run, the metrics that its program printed or timed, and how long it took.
    printed: list[frozenset[str]]
    wall_times: list[float]
    repeats: int
    ok_repeats: int
    statuses: set[str]
    # The processor and GPU models of its counted runs; empty if they are not known.
    hardware: str
    # The first run that is neither ok nor stale, with its reason.
    trouble: str
    # What tells its measurements from any others: of all metrics, and of the compared one.
    all_runs: frozenset[object]
    runs: frozenset[object]
    # The values that its runs had for each fact of their hosts, hardware and software.
    facts: dict[str, set[str]]
    warnings: list[str]

    @property
    def is_stale(self) -> bool:
        return "stale" in self.statuses

    @property
    def tally(self) -> str:
        return f"{self.ok_repeats} of {self.repeats} repeats ok"


def compared_cells(runs: pd.DataFrame, metric: str) -> list[ComparedCell]:
    runs = _with_framework(runs)
    # By position, since a param may have the name of a column that a later release added.
    late = list(dropwhile(lambda name: name != "software", runs.columns))
    added, reduce = ([name for name in late if name in kind] for kind in (WARNINGS_COLUMNS, REDUCE_COLUMNS))
    names = [n for n in runs.columns if n not in (*RUN_COLUMNS, *PROVENANCE_COLUMNS, *added, *reduce)]
    # Alike whether or not a spreadsheet has added decimals to the repeats, or dropped some from the values.
    runs = runs.assign(repeat=runs["repeat"].astype(str).str.removesuffix(".0"))
    rounded = runs.assign(value=runs["value"].map("{:.8g}".format))
    # By the hash in the id, since the label before it may have lost a secret.
    rounded = rounded.assign(cell_hash=runs["cell"].map(lambda cell: cell.rpartition("-")[2]))
    counted = counted_runs(runs)
    with_value = counted[(counted["metric"] == metric) & counted["value"].notna()]
    measured = by_cell(with_value, "value", "unit", "better", "hardware", *reduce)
    numbers = by_cell(counted, "repeat", "metric", "value")
    columns = by_cell(runs.drop_duplicates(CELL_KEY), *names)
    statuses = by_cell(runs, "repeat", "status", "reason")
    identities = by_cell(rounded, "metric", "status", "cell_hash", "repeat", "started", "value")
    provenance = by_cell(runs, "hosts", "hardware", "software")
    warnings = by_cell(runs, *added)
    cells = []
    for key in runs[CELL_KEY].drop_duplicates().itertuples(index=False, name=None):
        _, unit, better, hardware, *way = measured[key][0] if measured[key] else (0, "", "", "")
        bad = [": ".join(filter(None, row[1:])) for row in statuses[key] if row[1] not in WITH_NUMBERS]
        own = [row for row in identities[key] if row[0] == metric or row[1] not in WITH_NUMBERS]
        texts = (text for row in warnings[key] for each in row for text in each.split(WARNINGS_SEPARATOR))
        cell = ComparedCell(
            benchmark=key[0],
            id=key[1],
            columns=dict(zip(names, columns[key][0], strict=True)),
            values=[value for value, *_ in measured[key]],
            unit=unit,
            better=better,
            reduce="".join(way),
            printed=_printed(numbers[key]),
            wall_times=[value for _, name, value in numbers[key] if name == "wall_time"],
            repeats=len({repeat for repeat, *_ in statuses[key]}),
            ok_repeats=len({repeat for repeat, status, _ in statuses[key] if status in WITH_NUMBERS}),
            statuses={status for _, status, _ in statuses[key]},
            hardware=hardware_models(facts_in(hardware)),
            trouble=bad[0] if bad else "",
            all_runs=frozenset(row[1:] for row in identities[key]),
            runs=frozenset(row[1:] for row in own or identities[key]),
            facts=_facts(dict.fromkeys(provenance[key])),
            warnings=list(dict.fromkeys(filter(None, texts))),
        )
        cells.append(cell)
    return cells


def _printed(rows: Iterable[tuple[str, ...]]) -> list[frozenset[str]]:
    metrics = defaultdict(set)
    for repeat, metric, _ in rows:
        metrics[repeat].add(metric)
    return [frozenset(names - {"", *RUNNER_UNITS}) for names in metrics.values()]


def _with_framework(runs: pd.DataFrame) -> pd.DataFrame:
    """A config that names no framework has no such column, and its built-in cells are TensorFlow's."""
    if "framework" in runs or "fp16_allreduce" not in runs:
        return runs
    # Every built-in cell has that setting.
    return runs.assign(framework=runs["fp16_allreduce"].map(lambda given: TENSORFLOW if given else ""))


def _facts(rows: Iterable[tuple[str, ...]]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for hosts, hardware, software in rows:
        for name, value in ({"hosts": hosts} | facts_in(hardware) | facts_in(software)).items():
            found[name].update(filter(None, [value]))
    return found
