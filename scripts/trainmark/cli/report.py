"""`trainmark report`: renders stored results, and runs nothing that they name."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from trainmark import store
from trainmark.analysis.aggregate_metrics import aggregate_metrics
from trainmark.extract.extract_metrics import extract_metrics
from trainmark.plan.settings import columns
from trainmark.report.render_report import render_report
from trainmark.schema import files
from trainmark.schema.errors import UserError
from trainmark.schema.handover import Conclusion, Entry, Notice, Plan
from trainmark.system.terminal import exit_on_user_error


def report(folder: Annotated[Path, typer.Argument(help="The folder with results/ in it.")] = Path()) -> None:
    """Render stored results. Needs no TensorFlow, and trains nothing."""
    with exit_on_user_error():
        print(render_stored(folder))


def render_stored(folder: Path) -> str:
    """Returns the summary for the terminal."""
    if not (folder / files.RESULTS).is_dir():
        if folder.resolve().name != files.RESULTS.name or not folder.is_dir():
            raise UserError(f"{folder} has no results/ in it. Name the folder in which the workflow ran.")
        folder = folder.resolve().parent
    os.chdir(folder)
    plan = _stored_plan() if files.STORED_PLAN.exists() else _plan_from_specs()
    with tempfile.TemporaryDirectory() as scratch:
        plan.write(Path(scratch))
        for stage in (extract_metrics, aggregate_metrics, render_report):
            stage(Path(scratch))
        return f"{Conclusion.read(Path(scratch)).text}\nReport: {files.INDEX_HTML.absolute()}"


def _stored_plan() -> Plan:
    store.refuse_newer_results()
    try:
        return Plan.read(files.STORED_PLAN.parent)
    except ValidationError:
        raise UserError(
            f"{files.STORED_PLAN} is damaged. Delete it, and every stored cell is shown."
        ) from None


def _plan_from_specs() -> Plan:
    entries = [
        Entry(
            benchmark="training" if spec.is_training else "commands",
            spec=spec,
            repeats=max(repeats),
            metrics={},
            columns=columns(spec.settings),
        )
        for spec in store.stored_specs()
        if (repeats := store.stored_repeats(spec.cell)) and "conformance" not in spec.settings
    ]
    if not entries:
        raise UserError(
            f"{files.RESULTS.absolute()} holds no runs. Name the folder in which the workflow ran."
        )
    lost = Notice(
        benchmark="commands",
        text=f"Without {files.STORED_PLAN}, the patterns of these commands are not known.",
    )
    return Plan(entries=entries, strict=False, notices=[lost], hardware={}, inherited_env=None)
