"""Moves an earlier report out of the way, so that it is neither lost nor taken for the new one."""

import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from trainmark.schema import files
from trainmark.store import Store
from trainmark.store.ownership import is_our_file, json_object

EARLIER = files.REPORTS / "earlier"


def set_verdicts_aside(store: Store) -> None:
    """Move all that shows the verdicts of an earlier acceptance. A config's report stays."""
    if json_object(store.root / files.STORED_PLAN).get("acceptance"):
        set_report_aside(store)
    else:
        _move(store, [store.root / files.NODES_CSV, store.root / files.EXCLUDE_TXT])


def set_report_aside(store: Store) -> Path | None:
    """Move the report with its plan, and return their new folder. The user's own files stay."""
    report = [path for folder in (files.REPORTS, files.PLOTS) for path in (store.root / folder).glob("*")]
    return _move(store, [*report, store.root / files.STORED_PLAN])


def _move(store: Store, paths: list[Path]) -> Path | None:
    if not (ours := list(filter(is_our_file, paths))):
        return None
    stamp = f"{datetime.now(UTC):%Y-%m-%d}"
    folder = next(each for n in count(1) if not (each := store.root / EARLIER / f"{stamp}-{n}").exists())
    for path in ours:
        place = folder / files.PLOTS.name if path.parent.name == files.PLOTS.name else folder
        place.mkdir(parents=True, exist_ok=True)
        shutil.move(path, place / path.name)  # results/ may be a link to another file system
    return folder
