"""Brings results that earlier releases stored into today's form.

Those releases wrote a secret param into a cell's id, and left all files readable. Today's id has another
label before the same hash, so the cell's folder only needs a new name.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from trainmark.schema.files import RESULTS, SCRATCH, STORED_PLAN
from trainmark.schema.spec import Spec
from trainmark.store.cell_label import id_without_secrets
from trainmark.store.privacy import is_private, make_private
from trainmark.system.secrets.cell_secrets import secrets_of

_METADATA = Path(".snakemake/metadata")
# Where Snakemake and our jobs have noted the ids of the cells that they ran.
_NOTES = [_METADATA, Path(".snakemake/log"), Path(".snakemake/slurm_logs"), SCRATCH]


def former_folders(stored: Collection[Spec]) -> dict[Path, Path]:
    """Maps the folder of today's id to the one in which a cell still lies, under an id with a secret."""
    present = {spec.cell for spec in stored}
    return {
        RESULTS / cell: RESULTS / spec.cell
        for spec in stored
        if (cell := id_without_secrets(spec)) not in present
    }


def protect_secrets(root: Path, stored: Collection[Spec]) -> None:
    """Closes the stored cells that hold a secret to other users, and takes it out of their folders' names.

    Each step can be done again, and the renaming comes last, so an interruption loses nothing.
    """
    for spec in stored:
        if secrets_of(spec.settings) and not is_private(folder := root / RESULTS / spec.cell):
            make_private(root / STORED_PLAN)
            for path in [*folder.rglob("*"), folder]:
                if not path.is_symlink():
                    make_private(path)
    if moves := former_folders(stored):
        _protect_notes(root, {former.name: folder.name for folder, former in moves.items()})
    for folder, former in moves.items():
        (root / former).rename(root / folder)


def _protect_notes(root: Path, new_ids: dict[str, str]) -> None:
    """Closes the logs that mention a former id, and renames those that are named after one."""
    former = re.compile("|".join(map(re.escape, new_ids)))
    # In reverse, a folder comes after all that is in it.
    for path in sorted((path for notes in _NOTES for path in (root / notes).rglob("*")), reverse=True):
        with suppress(OSError):
            if path.is_file() and former.search(text := path.read_text(errors="replace")):
                make_private(path)
                # Snakemake's record of one of our markers, which are gone. Its name has the id in Base64.
                if path.is_relative_to(root / _METADATA) and "trainmark.launch" in text:
                    path.unlink()
            if former.search(path.name):
                path.rename(path.with_name(former.sub(lambda found: new_ids[found[0]], path.name)))
