"""The folders that trainmark uses: its own, its cache, and those that it writes in."""

import os
from pathlib import Path

from trainmark.schema.files import REPORTS, RESULTS, SCRATCH
from trainmark.system.file_contents import write_atomically

PACKAGE = Path(__file__).resolve().parents[1]


def workflow_root() -> Path:
    """Return the folder with the Snakefile: inside an installed wheel, or else the checkout."""
    bundled = PACKAGE / "bundled"
    return bundled if bundled.is_dir() else PACKAGE.parents[1]


def user_cache() -> Path:
    import platformdirs  # slow to import, and every run loads this module

    return platformdirs.user_cache_path("trainmark")


def check_writable() -> None:
    """Raise OSError if an output folder cannot be written. Snakemake may notice only after the last run."""
    for folder in (SCRATCH, SCRATCH.parent, RESULTS, REPORTS):
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        try:
            write_atomically(probe := existing / f".probe-{os.getpid()}", "probe")
            probe.unlink()
        except OSError as error:
            raise OSError(f"cannot write in {existing.absolute()}: {error.strerror}") from None
