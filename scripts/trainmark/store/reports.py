"""Writes and removes the files of a report, and leaves the user's files in that folder alone."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.schema import files
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.ownership import PLOT_NAME_ENDING, is_our_file, refuse_foreign, sealed
from trainmark.system.file_contents import write_atomically

_IN_EVERY_REPORT = [
    files.RUNS_CSV,
    files.SUMMARY_CSV,
    files.RATIOS_CSV,
    files.HISTORY_CSV,
    files.SUMMARY_MD,
    files.INDEX_HTML,
]
# These are written only if they have rows.
OPTIONAL_TABLES = [files.LAYERS_CSV, files.FORECAST_CSV, files.FASTEST_CSV]


def check_room_for_report(store: Store, plan: Plan) -> None:
    """Refuse, before anything runs, a file of the user's that the report of this plan would replace."""
    plots = store.root / files.PLOTS
    if os.path.lexists(plots) and not plots.is_dir():
        raise UserError(f"{plots} is no folder, and the report's plots go there. Give it another name.")
    names = list(_IN_EVERY_REPORT)
    if any(planned.forecast for planned in plan.cells):
        names.append(files.FORECAST_CSV)
    if any(planned.fastest for planned in plan.cells):
        names.append(files.FASTEST_CSV)
    if any(planned.columns.get("profile") == "layers" for planned in plan.cells):
        names.append(files.LAYERS_CSV)
    if plan.acceptance:
        names += [files.NODES_CSV, files.EXCLUDE_TXT]
    refuse_foreign([*(store.root / name for name in names), *_named_like_plots_of(plan, store)])


def write_report(store: Store, report: Mapping[Path, str | bytes]) -> None:
    """Write the page, the summary and the plots, and remove our plots that the report no longer has."""
    wanted = {store.root / name: contents for name, contents in report.items()}
    refuse_foreign(wanted)
    (store.root / files.PLOTS).mkdir(parents=True, exist_ok=True)
    for path in _plots(store):
        if path not in wanted:
            remove_if_ours(path)
    for path, contents in wanted.items():
        write_atomically(path, sealed(path, contents))


def withdraw_report(store: Store) -> None:
    """Remove a report that could not be renewed, so that nobody takes its numbers for the new ones."""
    for path in [*(store.root / name for name in _IN_EVERY_REPORT + OPTIONAL_TABLES), *_plots(store)]:
        remove_if_ours(path)


def remove_if_ours(path: Path) -> None:
    if is_our_file(path):
        path.unlink()


def _plots(store: Store) -> list[Path]:
    """List the PNG files first, because those of earlier releases are known by the SVG beside them."""
    return [path for kind in ("*.png", "*.svg") for path in sorted((store.root / files.PLOTS).glob(kind))]


def _named_like_plots_of(plan: Plan, store: Store) -> list[Path]:
    """Find the files with any name that a plot of this plan can get, which depends on the results."""
    names = {re.sub(r"[^A-Za-z0-9_-]+", "_", planned.benchmark) for planned in plan.cells}
    # Only these kinds of plot have a metric or a cell in their name.
    subject = r"(-[\w-]+(?=-(comparison|layers|elastic)))?"
    pattern = re.compile(f"({'|'.join(names)}){subject}{PLOT_NAME_ENDING}")
    return [path for path in _plots(store) if pattern.fullmatch(path.name)]
