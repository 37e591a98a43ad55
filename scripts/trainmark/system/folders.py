"""Where trainmark itself lies, and its cache."""

from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed wheel, or else the checkout."""
    bundled = PACKAGE / "bundled"
    return bundled if bundled.is_dir() else PACKAGE.parents[1]


def user_cache() -> Path:
    return platformdirs.user_cache_path("trainmark")
