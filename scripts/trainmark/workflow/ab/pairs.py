"""Gives each cell its twin on the other side, and accounts for the cells that cannot be compared."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.analysis.compare.comparison import Change
from trainmark.analysis.compare.refusals import missing
from trainmark.config.source import read_source
from trainmark.extract.result import RunDetail
from trainmark.messages.errors import UserError
from trainmark.messages.workflow import AbMessage
from trainmark.plan import labels
from trainmark.plan.schedule.pairing import why_no_turns
from trainmark.provenance.files import CODE_SUFFIXES
from trainmark.provenance.reader.cell import cell_lines
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import PlannedCell
from trainmark.schema.status import Status
from trainmark.workflow.ab.sides import Side
from trainmark.workflow.ab.trees import counterpart
from trainmark.workloads import workload_of

# The runner has tried each of these rounds three times already.
_MOST_DISTURBED_ROUNDS = 2


@dataclass(eq=False)
class Pair:
    """One cell on both sides, and how far its rounds have come."""

    old: PlannedCell
    new: PlannedCell
    rounds: int = 0
    # How long its latest round took.
    seconds: float = 0.0
    # How many attempts at its next round were lost to other programs' load.
    disturbed: int = 0
    # The numbers of its profiled rounds. Those beyond `rounds` play no part in its verdict.
    profiled: list[int] = field(default_factory=list)

    @property
    def is_given_up(self) -> bool:
        return self.disturbed >= _MOST_DISTURBED_ROUNDS


@dataclass
class Pairing:
    """The pairs that are compared, a row for each cell that is not tested, and notes on the other cells."""

    old: Side
    new: Side
    config: Path
    pairs: list[Pair] = field(default_factory=list)
    untested: list[Change] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def __post_init__(self) -> None:
        before = {_settings_of(planned): planned for planned in self.old.plan.cells}
        for planned in self.new.plan.cells:
            self._add(before.pop(_settings_of(planned), None), planned)
        for planned in before.values():
            if workload_of(planned).starts_runs and not planned.skip_reason:
                self._add_missing(planned, AbMessage.AB_NO_SUCH_CELL, side=self.new.checkout.name)
        # Both sides are planned from one config, which would hide a benchmark that the change has removed.
        kept = {planned.benchmark for planned in self.new.plan.cells}
        for name in sorted((self._old_benchmarks() or kept) - kept):
            reason = AbMessage.AB_BENCHMARK_REMOVED(side=self.old.checkout.name, config=str(self.config))
            self.untested.append(missing(name, reason))

    def sides_of(self, pair: Pair) -> list[tuple[Side, PlannedCell]]:
        return [(self.old, pair.old), (self.new, pair.new)]

    def masked_ids(self, pair: Pair) -> tuple[str, str]:
        """Return the ids of a pair's cells as a comparison has them, with their secrets masked."""
        return self.old.redactor.text(pair.old.id), self.new.redactor.text(pair.new.id)

    def pair_of(self, change: Change) -> Pair:
        """Return the pair of a cell that has a ratio."""
        alike = [pair for pair in self.pairs if self.masked_ids(pair) == change.cells]
        # Several benchmarks may share a cell.
        return next((pair for pair in alike if change.label.startswith(pair.new.benchmark)), alike[0])

    def keep_only(self, like: Pair) -> None:
        """Forget all cells but the one that another pairing has as `like`."""
        self.pairs = [pair for pair in self.pairs if _settings_of(pair.new) == _settings_of(like.new)]
        self.untested = []

    def why_no_turns(self, pair: Pair) -> Diagnostic | None:
        if cell_lines(pair.new.spec.settings).installs_its_folder:
            return AbMessage.AB_INSTALLS_ITSELF()
        return why_no_turns(pair.new.spec)

    def drop(self, pair: Pair, before: RunDetail, after: RunDetail) -> None:
        """Give up a pair whose old side has no result, given the latest run of each side."""
        self.pairs.remove(pair)
        is_expected = before.status in pair.old.spec.expect and after.status in (
            Status.OK,
            *pair.new.spec.expect,
        )
        if is_expected or before.status == after.status == Status.OOM:
            cell, side = self.label(pair.new), self.old.checkout.name
            self.notes.append(AbMessage.AB_EXPECTED_FAILURE(cell=cell, status=before.status, side=side))
        elif after.status == Status.OK:
            self._lacks_old_side(pair.new, f"{before.status}: {before.reason}")
        else:
            self._add_missing(
                pair.new, AbMessage.AB_RUNS_ON_NEITHER_SIDE, status=after.status, reason=after.reason
            )

    def label(self, planned: PlannedCell) -> str:
        """Name a cell by its benchmark, and by the settings that vary there."""
        cells = labels.by_benchmark([*self.old.plan.cells, *self.new.plan.cells])[planned.benchmark]
        varying = [n for n in planned.columns if len({each.columns.get(n) for each in cells}) > 1]
        settings = ", ".join(
            f"{name}={planned.columns[name][:60]}" for name in varying if planned.columns[name]
        )
        return self.new.redactor.text(": ".join(filter(None, [planned.benchmark, settings])))

    def _add(self, old: PlannedCell | None, new: PlannedCell) -> None:
        old_runs = old is not None and not old.skip_reason
        if not workload_of(new).starts_runs:
            self.notes.append(AbMessage.AB_READS_LOGS(benchmark=new.benchmark))
        elif new.skip_reason and not old_runs:
            self.notes.append(AbMessage.AB_SKIPPED(benchmark=new.benchmark, reason=str(new.skip_reason)))
        elif new.skip_reason:
            self._add_skipped(new, self.new, new.skip_reason)
        elif new.benchmark in self.old.unplanned:
            self._lacks_old_side(new, self.old.unplanned[new.benchmark])
        elif old is None:
            self.notes.append(AbMessage.AB_NEW_CELL(cell=self.label(new), side=self.new.checkout.name))
        elif old.skip_reason:
            self._add_skipped(new, self.old, old.skip_reason)
        else:
            self.pairs.append(Pair(old, new))

    def _add_skipped(self, planned: PlannedCell, side: Side, reason: Diagnostic) -> None:
        self._add_missing(
            planned, AbMessage.AB_SKIPPED_ON_ONE_SIDE, side=side.checkout.name, reason=str(reason)
        )

    def _lacks_old_side(self, planned: PlannedCell, reason: str) -> None:
        """Account for a cell that gave no result on the old side, which is harmless only if it is new."""
        old = self.old.checkout
        if self._is_new(planned):
            self.notes.append(AbMessage.AB_NEW_CELL(cell=planned.benchmark, side=self.new.checkout.name))
        elif old.commit:
            self._add_missing(planned, AbMessage.AB_CANNOT_RUN_IN_REVISION, side=old.name, reason=reason)
        else:
            self._add_missing(planned, AbMessage.AB_CANNOT_RUN_IN_FOLDER, side=old.name, reason=reason)

    def _add_missing(self, planned: PlannedCell, message: AbMessage, **fields: str) -> None:
        reason = message(**{name: self.new.redactor.text(text) for name, text in fields.items()})
        self.untested.append(missing(self.label(planned), reason))

    def _is_new(self, planned: PlannedCell) -> bool:
        """Tell whether the old side lacks this benchmark in its own config, or else one of its scripts."""
        old, new = self.old.checkout, self.new.checkout
        if (names := self._old_benchmarks()) is not None:
            return planned.benchmark not in names
        words = [*planned.spec.inputs, *cell_lines(planned.spec.settings, repeat=1).words()]
        return any(
            os.path.exists(new.folder / word) and not os.path.exists(old.folder / word)  # noqa: PTH110 (any text)
            for word in words
            if Path(word).suffix in CODE_SUFFIXES
        )

    def _old_benchmarks(self) -> set[str] | None:
        """Return the names in the old side's own copy of the config, if it has one."""
        with suppress(UserError, LookupError, TypeError):
            config = counterpart(self.config.absolute(), self.old.checkout, self.new.checkout)
            # Two folders may share a config that lies outside both.
            if config and config.is_file():
                return {str(each["name"]).strip() for each in read_source(config).data["benchmarks"]}
        return None


def _settings_of(planned: PlannedCell) -> tuple[str, ...]:
    return planned.benchmark, *planned.columns.values()
