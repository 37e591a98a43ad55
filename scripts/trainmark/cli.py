"""The `trainmark` command."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from trainmark import __version__
from trainmark.common.account import complete_account
from trainmark.common.errors import exit_on_user_error, tolerate_any_terminal
from trainmark.common.files import check_writable, workflow_root
from trainmark.launch.standalone import exec_horovodrun, exec_synthetic
from trainmark.launch.tree import run_guarded
from trainmark.plan.build import make_plan
from trainmark.plan.listing import list_plan
from trainmark.plan.schedule import cells_to_rerun, due_runs
from trainmark.plan.source import read_source
from trainmark.plan.target import from_profile
from trainmark.tools.doctor import examine
from trainmark.tools.driver import drive
from trainmark.tools.extract_log import explain_log
from trainmark.tools.starter import write_starter
from trainmark.workflow import owner
from trainmark.workflow.options import default_config

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Benchmarks of deep-learning training."""
    tolerate_any_terminal()
    complete_account()
    if version:
        print(__version__)
        raise typer.Exit


@app.command()
def plan(
    file: Annotated[Path | None, typer.Argument(help="The config; config.yaml if left out.")] = None,
    config: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="As in the workflow: tag=TEXT, rerun=GLOB.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(help="Plan for the cluster of this Snakemake profile.")
    ] = None,
) -> None:
    """List the cells of a config, which of them would run, and why. Changes nothing."""
    overrides = {key: value for key, _, value in (item.partition("=") for item in config or [])}
    rerun = overrides.pop("rerun", "")
    with exit_on_user_error():
        planned = make_plan(file or default_config(), overrides, from_profile(profile) if profile else None)
        listing = list_plan(planned, due_runs(planned, cells_to_rerun(planned, rerun)))
    print(listing)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(context: typer.Context, file: Annotated[Path, typer.Argument(help="The config.")]) -> None:
    """Measure what is due and write the report. Further options go to Snakemake."""
    with exit_on_user_error():
        read_source(file)  # Snakemake would parse it first, and word a syntax error less well
        check_writable()
        if "--unlock" in context.args:
            owner.forget_owners()
        else:
            owner.clear_dead_lock()
    workflow = ["--configfile", str(file), "--snakefile", str(workflow_root() / "Snakefile")]
    # A later --cores overrides this one; timed runs take turns whatever it says.
    arguments = [*workflow, "--cores", "8", "--rerun-incomplete", *context.args]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="The folder with results/ in it.")] = Path()) -> None:
    """Render stored results. Needs no TensorFlow, and trains nothing."""
    from trainmark.tools.render_stored import render_stored  # matplotlib would slow down every command

    with exit_on_user_error():
        print(render_stored(folder))


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(help="A runs.csv, or a folder with reports/ in it.")],
    new: Path,
    threshold: Annotated[str, typer.Option(help="The change that matters.")] = "5%",
    metric: str = "throughput",
    better: Annotated[str | None, typer.Option(help="higher or lower, if the metric does not say.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Inconclusive and missing cells fail too.")
    ] = False,
) -> None:
    """Compare two sets of results. Exits with 1 on a regression, and with 2 if they cannot be compared."""
    from trainmark.tools.gate import compare_folders  # SciPy would slow down every command

    with exit_on_user_error():
        text, passes = compare_folders(old, new, metric, threshold, better, strict)
    print(text)
    raise typer.Exit(int(not passes))


@app.command()
def init(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("config.yaml")) -> None:
    """Write a starter config, and beside it the JSON Schema for your editor."""
    with exit_on_user_error():
        print(write_starter(file))


@app.command()
def extract(
    log: Annotated[Path, typer.Argument(help="Plain or gzipped.")],
    format: Annotated[
        str | None, typer.Option(help="Detected, if neither this nor a pattern is given.")
    ] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]REGEX", help="A metric of your own.")
    ] = None,
    reduce: Annotated[str, typer.Option(help="For your own patterns, as are the next three.")] = "average",
    skip: int = 0,
    across_ranks: str | None = None,
    rank_prefix: bool | None = None,
    lines: Annotated[int, typer.Option(min=0, help="Matched lines to show for each metric.")] = 3,
) -> None:
    """Show each metric of a log, with the lines that it matched."""
    options = {"reduce": reduce, "skip": skip, "across_ranks": across_ranks, "rank_prefix": rank_prefix}
    with exit_on_user_error():
        text, is_complete = explain_log(log, format, pattern or [], dict(options), lines)
    print(text)
    raise typer.Exit(int(not is_complete))


@app.command()
def driver(
    task_name: Annotated[str, typer.Option(help="A section of ./task_config_template.cfg.")],
    num_gpus: Annotated[int | None, typer.Option(min=0, help="Rewrites --gpus; 0 removes it.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1)] = None,
    kvstore: str | None = None,
    dtype: str | None = None,
    framework: Annotated[str, typer.Option(help="Stands first in each key of the result.")] = "",
    metrics_suffix: Annotated[str, typer.Option(help="Stands last in each key.")] = "",
) -> None:
    """Run one dl_benchmark task, and write ./dlbenchmark_result.json."""
    flags = {"epochs": epochs, "kvstore": kvstore, "dtype": dtype}
    raise typer.Exit(run_guarded(partial(drive, task_name, num_gpus, flags, (framework, metrics_suffix))))


@app.command()
def doctor() -> None:
    """Show what this machine can run, and the remedy for what it cannot."""
    with exit_on_user_error():
        print(examine())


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
    no_tuning: Annotated[
        bool, typer.Option("--no-tuning", help="Keep the defaults of TensorFlow and Horovod, and do not pin.")
    ] = False,
) -> None:
    """Horovod's synthetic benchmark, for Keras 3. Runs alone or under horovodrun."""
    counts = {"warmup": num_warmup_batches, "batches_per_iter": num_batches_per_iter, "iters": num_iters}
    with exit_on_user_error():
        exec_synthetic(model, batch_size, fp16_allreduce, use_gpu=not no_cuda, tuned=not no_tuning, **counts)


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
def horovodrun(context: typer.Context) -> None:
    """Horovod's own launcher, with the Horovod that trainmark uses. Builds that first if need be."""
    with exit_on_user_error():
        exec_horovodrun(context.args)
