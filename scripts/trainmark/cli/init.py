"""`trainmark init`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from trainmark.plan.json_schema import config_schema
from trainmark.schema.errors import UserError
from trainmark.schema.files import write_atomically
from trainmark.system.interpreter import OURS
from trainmark.system.terminal import exit_on_user_error

_SCHEMA = "trainmark.schema.json"
_START = f"""\
# yaml-language-server: $schema={_SCHEMA}
repeats: 3

benchmarks:
  # Any program that prints its speed. Put your own here, and its files under `inputs`.
  - name: my_command
    command: >-
      {{python}} -c "from timeit import timeit; print('Speed:', 1e6 / timeit('sum(range({{length}}))'))"
    device: cpu
    params: {{length: [10, 20]}}    # a list is an axis of the grid
    metrics:
      throughput: {{pattern: 'Speed: (\\S+)', unit: sums/s}}
"""
_TRAINING = """
  # Built-in training. For several workers: strategy: horovod, and workers: [1, 2].
  - name: modes
    model: mnist_mlp
    mode: [imperative, hybrid]
    strategy: single
    seconds: 2
"""


def init(file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("config.yaml")) -> None:
    """Write a starter config, and beside it the JSON Schema for your editor."""
    with exit_on_user_error():
        print(write_starter(file))


def write_starter(file: Path) -> str:
    if file.exists():
        raise UserError(f"{file} exists. Name another file, or remove it.")
    write_atomically(file.with_name(_SCHEMA), json.dumps(config_schema(), indent=1) + "\n")
    write_atomically(file, _START + _TRAINING if OURS.distribution("tensorflow") else _START)
    return f"Wrote {file} and {_SCHEMA}. Next: trainmark run {file}"
