"""Where a data set's downloaded files lie."""

from pathlib import Path

from trainmark.schema.settings import TrainingSettings
from trainmark.system.folders import user_cache


def cache_folder(name: str) -> Path:
    return user_cache() / "datasets" / name


def failure_note(name: str) -> Path:
    """Return the file that tells the report why the last fetch failed."""
    return cache_folder(name) / "fetch-failed.txt"


def data_location(settings: TrainingSettings) -> Path:
    return Path(settings.data_path).expanduser() if settings.data_path else cache_folder(settings.dataset)
