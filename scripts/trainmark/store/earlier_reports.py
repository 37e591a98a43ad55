"""Moves an earlier report out of the way, so that it is neither lost nor taken for the new one."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from trainmark.schema import files
from trainmark.store import Store
from trainmark.store.ownership import is_our_file, json_object

EARLIER = files.REPORTS / "earlier"
_VERDICTS = (files.NODES_CSV, files.EXCLUDE_TXT)


def set_verdicts_aside(store: Store) -> Path | None:
    """Move all that shows the verdicts of an earlier acceptance. A config's report stays."""
    if _is_of_an_acceptance(store):
        return set_report_aside(store)
    return _move(store, [store.root / name for name in _VERDICTS])


def set_acceptance_aside(store: Store) -> Path | None:
    """Make room for a config's report. The verdicts are copied, since jobs go on reading the exclude list."""
    return set_report_aside(store, staying=_VERDICTS) if _is_of_an_acceptance(store) else None


def set_report_aside(store: Store, staying: Sequence[Path] = ()) -> Path | None:
    """Move the report with its plan, and return their new folder. The user's own files stay."""
    report = [path for folder in (files.REPORTS, files.PLOTS) for path in (store.root / folder).glob("*")]
    return _move(store, [*report, store.root / files.STORED_PLAN], staying)


def _is_of_an_acceptance(store: Store) -> bool:
    return bool(json_object(store.root / files.STORED_PLAN).get("acceptance"))


def _move(store: Store, paths: list[Path], staying: Sequence[Path] = ()) -> Path | None:
    if not (ours := list(filter(is_our_file, paths))):
        return None
    stamp = f"{datetime.now(UTC):%Y-%m-%d}"
    folder = next(each for n in count(1) if not (each := store.root / EARLIER / f"{stamp}-{n}").exists())
    for path in ours:
        place = folder / files.PLOTS.name if path.parent.name == files.PLOTS.name else folder
        place.mkdir(parents=True, exist_ok=True)
        if path.relative_to(store.root) in staying:
            shutil.copy2(path, place / path.name)
        else:
            shutil.move(path, place / path.name)  # results/ may be a link to another file system
    return folder
