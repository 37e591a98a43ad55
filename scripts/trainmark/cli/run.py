"""`trainmark run`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from trainmark.config.source import read_source
from trainmark.system.folders import check_writable, workflow_root
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow import owner
from trainmark.workflow.command_line import TYPED_COMMAND, program

EXIT_STATUSES = {
    0: "Every run is ok, stale, skipped or ended as expected, and no check or gate failed.",
    1: "A run, a check or the gate failed, or every cell was skipped. With `strict: true`, also if one was.",
    2: "The config or the folder is unusable, or the gate could not test a cell.",
}


def run(context: typer.Context, file: Annotated[Path, typer.Argument(help="The config.")]) -> None:
    """Measure the cells of a config that have no current result, and write the report.

    Any further options go to Snakemake, such as `--profile DIR` for a cluster.

    `--config KEY=VALUE ...` overrides top-level keys of the config, such as `repeats` and `tag`.

    `--config rerun=GLOB` archives and repeats the runs of the cells whose id or benchmark name matches.
    """
    with exit_on_user_error():
        read_source(file)  # Snakemake would parse it first, and word a syntax error less well
        check_writable()
        if "--unlock" in context.args:
            owner.forget_owners()
        else:
            owner.clear_dead_lock()
    workflow = ["--configfile", str(file), "--snakefile", str(workflow_root() / "Snakefile")]
    # A later --cores overrides this one; timed runs take turns whatever it says.
    arguments = [*workflow, "--logger", "trainmark", "--cores", "8", "--rerun-incomplete", *context.args]
    # A job of `trainmark submit` has that command here already.
    os.environ.setdefault(TYPED_COMMAND, shlex.join([*program(), "run", str(file), *context.args]))
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])
