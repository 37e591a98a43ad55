"""Finds the results that an earlier release stored for a config. store/migrations.py has the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import RESULTS
from trainmark.schema.plan import Plan
from trainmark.schema.settings import Settings
from trainmark.store import Store, migrations
from trainmark.store.records import DAMAGED, read_json
from trainmark.system.secrets.cell_secrets import secrets_of

# One value for each setting that a config gives to a cell.
Point = dict[str, Any]


@dataclass
class EarlierResults:
    store: Store

    def keep_readings(
        self, points: list[Point], settings_of: Callable[[Point], Settings]
    ) -> tuple[list[Point], list[Diagnostic]]:
        """Read a point as earlier releases did, if the store has results of that reading.

        Such a cell keeps its id, and its columns say what really ran. Returns the points, and notices.
        """
        kept, notices = [], []
        for point in points:
            reading = migrations.former_reading(point)
            # A benchmark that also spells out the former reading asks for both.
            if (
                reading
                and self._is_stored(reading, settings_of(reading.point))
                and reading.point not in points
            ):
                kept.append(reading.point)
                notices += [reading.notice] if reading.notice else []
            else:
                kept.append(point)
        return kept, list(dict.fromkeys(notices))

    def find_renamed(self, plan: Plan) -> None:
        """Let the store show the cells whose folders have another name under their ids of today."""
        if any(secrets_of(planned.spec.settings) for planned in plan.cells):
            self.store.moved.update(migrations.former_folders(self.store.specs()))

    def _is_stored(self, reading: migrations.FormerReading, settings: Settings) -> bool:
        cells = self._stored_cells[migrations.family_of(settings)]
        if reading.needs_untimed and any(run.get("timed") for run in self._runs(cells, "r*/run.json")):
            return False
        # Runs that have made way for new ones count too, or measuring a cell again would change its id.
        return any(map(migrations.is_of_an_earlier_release, self._runs(cells, "**/run.json")))

    def _runs(self, cells: list[str], pattern: str) -> Iterator[dict[str, Any]]:
        for cell in cells:
            for path in (self.store.root / RESULTS / cell).glob(pattern):
                with suppress(OSError, *DAMAGED):
                    yield read_json(path)

    @cached_property
    def _stored_cells(self) -> dict[str, list[str]]:
        cells = defaultdict(list)
        for spec in self.store.specs():
            cells[migrations.family_of(spec.settings)].append(spec.cell)
        return cells
