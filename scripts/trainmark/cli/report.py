"""`trainmark report`."""

from pathlib import Path
from typing import Annotated

import typer

from trainmark.plan.stored import find_store, stored_plan
from trainmark.schema.files import INDEX_HTML
from trainmark.system.terminal import exit_on_user_error


def report(folder: Annotated[Path, typer.Argument(help="The folder with results/ in it.")] = Path()) -> None:
    """Render stored results. Needs no TensorFlow, and trains nothing."""
    # pandas and matplotlib would slow down every command.
    from trainmark.analysis.analyse import analyse
    from trainmark.extract.extraction import extract
    from trainmark.report.render import render
    from trainmark.report.text import terminal
    from trainmark.store.tables import write_tables

    with exit_on_user_error():
        store = find_store(folder)
        analysis = analyse(extract(stored_plan(store), store))
        write_tables(store, analysis)
        store.write_report(render(analysis))
    print(f"{terminal(analysis)}\nReport: {(store.root / INDEX_HTML).resolve()}")
