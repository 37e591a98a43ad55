"""Joins a cell's repeats."""

from collections import defaultdict
from dataclasses import dataclass, field

from trainmark.schema import catalog
from trainmark.schema.formats import all_metrics
from trainmark.schema.handover import Entry, Extraction, Plan, RunDetail
from trainmark.schema.run import Run
from trainmark.schema.units import direction
from trainmark.store.tables import Table

# When no repeat is ok, the cell takes the first of these that one of them has.
_PRECEDENCE = ("invalid", "failed", "oom", "timeout", "interrupted", "pending", "skipped")


@dataclass
class Cell:
    entry: Entry
    runs: list[RunDetail]
    # The ok repeats that ran on the same processor and GPU models as the newest of them.
    counted: dict[int, Run]
    # For each metric, its value in each counted repeat.
    samples: dict[str, dict[int, float]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @property
    def bad_runs(self) -> list[RunDetail]:
        return sorted((r for r in self.runs if r.status != "ok"), key=lambda r: _PRECEDENCE.index(r.status))

    @property
    def status(self) -> str:
        if not self.bad_runs:
            return "ok"
        return "partial" if self.counted else self.bad_runs[0].status

    @property
    def reason(self) -> str:
        if not self.bad_runs:
            return ""
        worst = self.bad_runs[0]
        if not self.counted:
            return worst.reason
        good = f"{len(self.runs) - len(self.bad_runs)} of {len(self.runs)}"
        return f"{good} repeats are ok; repeat {worst.repeat} is {worst.status}: {worst.reason}"

    @property
    def retried(self) -> int:
        """The earlier attempts that ended badly by themselves."""
        return sum(
            status in ("failed", "oom", "timeout") for run in self.runs for status in run.earlier_attempts
        )

    @property
    def survivors(self) -> str:
        """Empty, unless it has numbers and some attempts gave none."""
        if not self.counted or not (self.bad_runs or self.retried):
            return ""
        good, tried = len(self.runs) - len(self.bad_runs), len(self.runs) + self.retried
        return f"only {good} of {tried} {'attempts' if self.retried else 'runs'} ok"

    def better(self, metric: str) -> str | None:
        own = all_metrics(self.entry).get(metric)
        return direction(metric, self.units.get(metric, ""), own.better if own else None)

    @property
    def workers(self) -> int:
        """Strictly, replicas: a worker with two GPUs counts twice."""
        return catalog.replicas(self.entry.spec.settings)

    @property
    def oversubscribed(self) -> bool:
        return any(record.oversubscribed for record in self.counted.values())

    def values(self, metric: str) -> list[float]:
        return list(self.samples.get(metric, {}).values())

    @property
    def headline(self) -> str:
        """The metric that the cell is there for."""
        names = ["throughput", *self.entry.metrics]
        return next((name for name in names if name in self.samples), "wall_time")


def hardware_models(record: Run) -> tuple[str, str]:
    return record.hardware.get("cpu", ""), record.hardware.get("gpu", "")


def collect_cells(plan: Plan, extraction: Extraction, runs: Table) -> list[Cell]:
    details = defaultdict(list)
    for detail in extraction.runs:
        details[detail.benchmark, detail.cell].append(detail)
    cells = {}
    for entry in plan.entries:
        key = entry.benchmark, entry.cell
        cells[key] = Cell(entry, details[key], _on_newest_hardware(details[key]))
    for row in runs:
        cell, metric, repeat = cells[row["benchmark"], row["cell"]], row["metric"], int(row["repeat"])
        if metric and repeat in cell.counted:
            cell.samples.setdefault(metric, {})[repeat] = float(row["value"])
            cell.units[metric] = row["unit"]
    return list(cells.values())


def _on_newest_hardware(runs: list[RunDetail]) -> dict[int, Run]:
    good = {run.repeat: run.record for run in runs if run.status == "ok" and run.record}
    if not good:
        return {}
    newest = hardware_models(max(good.values(), key=lambda record: record.started))
    return {repeat: record for repeat, record in good.items() if hardware_models(record) == newest}
