"""Gives the tables of an earlier release the columns that they have today."""

from itertools import takewhile
from typing import TYPE_CHECKING

from trainmark.schema.catalog import TENSORFLOW
from trainmark.schema.columns import REDUCE, WARNINGS

if TYPE_CHECKING:
    from pandas import DataFrame


def current_names(header: list[str]) -> list[str]:
    """Rename the params `reduce` and `warnings`, which earlier releases let displace our own columns."""
    # Our own two follow `software` in a runs.csv. The runs.csv of the first release has none of the three.
    params = list(takewhile(lambda name: name != "software", header)) if "repeat" in header else []
    renamed: dict[str, str] = {}
    for name in (REDUCE, WARNINGS):
        if name in params or f"trainmark_{name}" in header:
            renamed |= {name: f"param_{name}", f"trainmark_{name}": name}
    return [renamed.get(name, name) for name in header]


def with_framework(runs: "DataFrame") -> "DataFrame":
    """Add the column `framework`, which earlier releases left out where all cells were TensorFlow's."""
    # Every built-in cell has the setting `fp16_allreduce`.
    if "framework" not in runs and "fp16_allreduce" in runs:
        frameworks = [TENSORFLOW if given else "" for given in runs["fp16_allreduce"]]
        runs.insert(list(runs.columns).index("fp16_allreduce"), "framework", frameworks)
    return runs
