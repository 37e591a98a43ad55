"""A warning or a failure, said once for all the cells that it concerns."""

import re


def without_numbers(text: str) -> str:
    """Without numbers, and paths that hold a cell's id. An exit status tells one cause from another."""
    return re.sub(r"(?<!status )(?<!\S)\S*\d\S*", "", text.replace("GPUs", "GPU"))
