"""Finds the results that an earlier release stored for a config. store/migrations.py has the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainmark.config.keys import Defaults
from trainmark.config.settings import SETTINGS, names_of
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import RESULTS
from trainmark.schema.plan import Plan
from trainmark.schema.settings import Settings
from trainmark.store import Store, migrations
from trainmark.store.records import DAMAGED, read_json
from trainmark.system.secrets.cell_secrets import secrets_of

# One value for each setting that a config gives to a cell.
Point = dict[str, Any]
_TIMING = names_of(timing=True)


@dataclass
class EarlierResults:
    store: Store

    def keep_readings(
        self, points: list[Point], defaults: Defaults, settings_of: Callable[[Point], Settings]
    ) -> tuple[list[Point], list[Diagnostic]]:
        """Read a point as earlier releases did, if the store has results of that reading.

        Such a cell keeps its id, and its columns say what really ran. Returns the points, and notices.
        """
        kept, notices = [], []
        for point in points:
            reading = migrations.former_reading(point, _timing_left_to(defaults, point))
            is_stored = reading and any(
                reading.made(run) for former in reading.points for run in self._runs_with(settings_of(former))
            )
            # A benchmark that also spells out the former reading asks for both.
            if reading and is_stored and not all(former in points for former in reading.points):
                kept += reading.points
                notices.append(reading.notice)
            else:
                kept.append(point)
        return kept, list(dict.fromkeys(notices))

    def find_renamed(self, plan: Plan) -> None:
        """Let the store show the cells whose folders have another name under their ids of today."""
        if any(secrets_of(planned.spec.settings) for planned in plan.cells):
            self.store.moved.update(migrations.former_folders(self.store.specs()))

    def _runs_with(self, settings: Settings) -> Iterator[dict[str, Any]]:
        """Yield each run.json of the cells with such settings, also from their history."""
        for cell in self._stored_cells[migrations.family_of(settings)]:
            for path in (self.store.root / RESULTS / cell).rglob("run.json"):
                with suppress(OSError, *DAMAGED):
                    yield read_json(path)

    @cached_property
    def _stored_cells(self) -> dict[str, list[str]]:
        cells = defaultdict(list)
        for spec in self.store.specs():
            cells[migrations.family_of(spec.settings)].append(spec.cell)
        return cells


def _timing_left_to(defaults: Defaults, point: Point) -> dict[str, list[object]]:
    """Return the axes of the timed part that the defaults give, and that nothing in the point overrides."""
    given = {SETTINGS[name].group or name for name in _TIMING if name in point}
    return {
        name: axis
        for name in _TIMING
        if (axis := getattr(defaults, name)) and (SETTINGS[name].group or name) not in given
    }
