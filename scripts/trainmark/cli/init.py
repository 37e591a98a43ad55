"""`trainmark init`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from trainmark.config.json_schema import config_schema
from trainmark.messages.errors import UserError, suggest
from trainmark.store.ownership import json_object, refuse_foreign
from trainmark.system.file_contents import write_atomically
from trainmark.system.folders import workflow_root
from trainmark.system.interpreter import OURS
from trainmark.system.terminal import exit_on_user_error

_SCHEMA = "trainmark.schema.json"
_START = f"""\
# yaml-language-server: $schema={_SCHEMA}
repeats: 3

benchmarks:
  # Your own loop, in any framework. Put your script here.
  # A program that prints its speed works too, with metrics: {{throughput: 'Speed: (\\S+)'}}
  - name: my_command
    command: >-
      {{python}} -c "import trainmark;
      any(sum(range({{length}})) < 0 for batch in trainmark.timed(range(10**9), samples=1))"
    device: cpu
    params: {{length: [1000, 2000]}}    # a list is an axis of the grid
    seconds: 1
    paired: true                      # the cells take turns, so that the machine's noise cancels
"""
_TRAINING = """
  # Built-in training. For several workers: strategy: horovod, and workers: [1, 2].
  - name: modes
    model: mnist_mlp
    mode: [imperative, hybrid]
    strategy: single
    seconds: 2
    paired: true
"""


def init(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="Where to write. By default `config.yaml`, or for a profile the folder `profiles/KIND`."
        ),
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Write a Snakemake profile for a cluster instead of a config: `slurm` or `generic`.",
        ),
    ] = None,
) -> None:
    """Write a starter config, and beside it the JSON Schema for your editor."""
    with exit_on_user_error():
        if profile is None:
            print(write_starter(file or Path("config.yaml")))
        else:
            print(write_profile(profile, file or Path("profiles", profile)))


def write_profile(kind: str, folder: Path) -> str:
    ours = {path.parent.name: path for path in sorted(workflow_root().glob("profiles/*/config.yaml"))}
    if kind not in ours:
        raise UserError(f"there is no profile '{kind}'. {suggest(kind, ours)}")
    if folder.suffix in (".yaml", ".yml") or folder.is_file():
        raise UserError(f"a profile is a folder, and {folder} names a file. Name a folder, or leave it out.")
    if os.path.lexists(file := folder / "config.yaml"):
        raise UserError(
            f"{file} exists. Edit it, or name another folder: trainmark init --profile {kind} FOLDER"
        )
    write_atomically(file, ours[kind].read_bytes())
    return (
        f"Wrote {file}. Fill in your site's account and partition. "
        f"Next: trainmark run config.yaml --profile {shlex.quote(str(folder))}"
    )


def write_starter(file: Path) -> str:
    if os.path.lexists(file):
        raise UserError(f"{file} exists. Name another file, or remove it.")
    schema = config_schema()
    refuse_foreign([file.with_name(_SCHEMA)], lambda path: json_object(path).get("title") == schema["title"])
    write_atomically(file.with_name(_SCHEMA), json.dumps(schema, indent=1) + "\n")
    write_atomically(file, _START + _TRAINING if OURS.distribution("tensorflow") else _START)
    return f"Wrote {file} and {_SCHEMA}. Next: trainmark run {file}"
