"""Where a data set's downloaded files lie."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainmark.system.folders import user_cache


def cache_folder(name: str) -> Path:
    return user_cache() / "datasets" / name


def failure_note(name: str) -> Path:
    """Why the last fetch failed, for the report."""
    return cache_folder(name) / "fetch-failed.txt"


def data_location(settings: Mapping[str, Any]) -> Path:
    return (
        Path(settings["data_path"]).expanduser()
        if "data_path" in settings
        else cache_folder(settings["dataset"])
    )
