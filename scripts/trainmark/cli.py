"""The `trainmark` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from trainmark import __version__
from trainmark.common.errors import exit_on_user_error
from trainmark.common.files import workflow_root
from trainmark.launch.standalone import exec_horovodrun, exec_synthetic
from trainmark.plan.build import make_plan
from trainmark.plan.listing import list_plan
from trainmark.plan.schedule import cells_to_rerun, due_runs
from trainmark.plan.source import read_source
from trainmark.workflow.options import default_config

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Benchmarks of deep-learning training."""
    if version:
        print(__version__)
        raise typer.Exit


@app.command()
def plan(
    file: Annotated[Path | None, typer.Argument(help="The config; config.yaml if left out.")] = None,
    config: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="As in the workflow: tag=TEXT, rerun=GLOB.")
    ] = None,
) -> None:
    """List the cells of a config, which of them would run, and why. Changes nothing."""
    overrides = {key: value for key, _, value in (item.partition("=") for item in config or [])}
    rerun = overrides.pop("rerun", "")
    with exit_on_user_error():
        planned = make_plan(file or default_config(), overrides)
        listing = list_plan(planned, due_runs(planned, cells_to_rerun(planned, rerun)))
    print(listing)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(context: typer.Context, file: Annotated[Path, typer.Argument(help="The config.")]) -> None:
    """Measure what is due and write the report. Further options go to Snakemake."""
    with exit_on_user_error():
        read_source(file)  # Snakemake would parse it first, and word a syntax error less well
    workflow = ["--configfile", str(file), "--snakefile", str(workflow_root() / "Snakefile")]
    # A later --cores overrides this one; timed runs take turns whatever it says.
    arguments = [*workflow, "--cores", "8", "--rerun-incomplete", *context.args]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])


@app.command()
def synthetic(
    model: Annotated[
        str, typer.Option(help="A built-in image model, or one of keras.applications.")
    ] = "ResNet50",
    batch_size: Annotated[int, typer.Option(min=1, help="For each worker.")] = 32,
    fp16_allreduce: Annotated[
        bool, typer.Option("--fp16-allreduce", help="Send gradients as float16.")
    ] = False,
    num_warmup_batches: Annotated[int, typer.Option(min=0, help="Untimed batches.")] = 10,
    num_batches_per_iter: Annotated[int, typer.Option(min=1, help="Batches in each timed iteration.")] = 10,
    num_iters: Annotated[int, typer.Option(min=1, help="Timed iterations.")] = 10,
    no_cuda: Annotated[bool, typer.Option("--no-cuda", help="Use no GPU.")] = False,
) -> None:
    """Horovod's synthetic benchmark, for Keras 3. Runs alone or under horovodrun."""
    counts = {"warmup": num_warmup_batches, "batches_per_iter": num_batches_per_iter, "iters": num_iters}
    with exit_on_user_error():
        exec_synthetic(model, batch_size, fp16_allreduce, use_gpu=not no_cuda, **counts)


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
def horovodrun(context: typer.Context) -> None:
    """Horovod's own launcher, with the Horovod that trainmark uses. Builds that first if need be."""
    with exit_on_user_error():
        exec_horovodrun(context.args)
