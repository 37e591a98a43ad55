"""Gives each cell its twin on the other side, and accounts for the cells that cannot be compared."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trainmark.analysis.compare.comparison import Change
from trainmark.analysis.compare.refusals import missing
from trainmark.config.source import read_source
from trainmark.messages.errors import UserError
from trainmark.plan import labels
from trainmark.provenance.reached_code import CODE_SUFFIXES
from trainmark.schema.extraction import RunDetail
from trainmark.schema.plan import PlannedCell
from trainmark.workflow.ab.shell_lines import shell_text
from trainmark.workflow.ab.sides import Side
from trainmark.workflow.ab.trees import counterpart


@dataclass(eq=False)
class Pair:
    old: PlannedCell
    new: PlannedCell
    rounds: int = 0
    # How long its latest round took.
    seconds: float = 0.0
    # How many attempts at its next round were lost to other programs' load.
    disturbed: int = 0


@dataclass
class Pairing:
    """The pairs that are compared, a row for each cell that is not tested, and notes on the other cells."""

    old: Side
    new: Side
    config: Path
    pairs: list[Pair] = field(default_factory=list)
    untested: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        before = {_settings_of(planned): planned for planned in self.old.plan.cells}
        for planned in self.new.plan.cells:
            self._add(before.pop(_settings_of(planned), None), planned)
        for planned in before.values():
            if not (planned.files or planned.skip_reason):
                self._add_missing(planned, f"{self.new.checkout.name} has no such cell")
        # Both sides are planned from one config, which would hide a benchmark that the change has removed.
        kept = {planned.benchmark for planned in self.new.plan.cells}
        for name in sorted((self._old_benchmarks() or kept) - kept):
            remark = f"the config of {self.old.checkout.name} has it, and {self.config} does not"
            self.untested.append(missing(name, remark, "Put it back into the config."))

    def drop(self, pair: Pair, before: RunDetail, after: RunDetail) -> None:
        """Give up a pair whose old side has no result, given the latest run of each side."""
        self.pairs.remove(pair)
        is_expected = before.status in pair.old.spec.expect and after.status in ("ok", *pair.new.spec.expect)
        if is_expected or before.status == after.status == "oom":
            name = self.old.checkout.name
            self.notes.append(
                f"{self.label(pair.new)} is not compared, since it is {before.status} in {name}."
            )
        elif after.status == "ok":
            self._lacks_old_side(pair.new, f"{before.status}: {before.reason}")
        else:
            self._add_missing(pair.new, f"it runs on neither side, and now is {after.status}: {after.reason}")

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
        if reason := "it reads existing logs" if new.files else "" if old_runs else new.skip_reason:
            self.notes.append(f"A cell of {new.benchmark} is not compared: {reason}.")
        elif new.skip_reason:
            self._add_missing(new, f"it is skipped in {self.new.checkout.name}: {new.skip_reason}")
        elif new.benchmark in self.old.unplanned:
            self._lacks_old_side(new, self.old.unplanned[new.benchmark])
        elif old is None:
            self.notes.append(
                f"{self.label(new)} is not compared, since it is new in {self.new.checkout.name}."
            )
        elif old.skip_reason:
            self._add_missing(new, f"it is skipped in {self.old.checkout.name}: {old.skip_reason}")
        else:
            self.pairs.append(Pair(old, new))

    def _lacks_old_side(self, planned: PlannedCell, reason: str) -> None:
        """Account for a cell that gave no result on the old side, which is harmless only if it is new."""
        if self._is_new(planned):
            self.notes.append(
                f"{planned.benchmark} is not compared, since it is new in {self.new.checkout.name}."
            )
            return
        remedy = "Make it run on both sides."
        if self.old.checkout.commit:
            remedy += " A revision has only its tracked files, so name data and a .venv by absolute paths."
        self._add_missing(planned, f"it cannot run in {self.old.checkout.name}: {reason}", remedy)

    def _add_missing(
        self, planned: PlannedCell, remark: str, remedy: str = "Make it run on both sides."
    ) -> None:
        self.untested.append(missing(self.label(planned), self.new.redactor.text(remark), remedy))

    def _is_new(self, planned: PlannedCell) -> bool:
        """The old side's own copy of the config tells. Without one, a script that it lacks does."""
        old, new = self.old.checkout, self.new.checkout
        if (names := self._old_benchmarks()) is not None:
            return planned.benchmark not in names
        words = [*planned.spec.inputs, *re.findall(r"[\w./-]+", shell_text(planned.spec.settings))]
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
