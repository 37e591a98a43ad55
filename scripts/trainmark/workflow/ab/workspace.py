"""The folder in which both sides are checked out: a temporary one, or the one that `--output` names."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.schema.files import RESULTS
from trainmark.system.checkouts import HOLDS_CHECKOUTS, Checkout, check_out


@contextmanager
def checked_out(old: str, new: str, output: Path | None) -> Iterator[tuple[Checkout, Checkout]]:
    """Yield both sides. If no run is started, `output` is left as it was, so that it can be named again."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True) as folder:
            yield _check_out_both(old, new, Path(folder).resolve())
        return
    existed = os.path.lexists(output)
    if existed and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} exists, and ab replaces nothing. Give --output a new or empty folder.")
    output.mkdir(parents=True, exist_ok=True)
    try:
        yield _check_out_both(old, new, output.resolve())
    finally:
        if not any(path.is_dir() for path in output.glob(f"*/{RESULTS}/*/*")):
            _empty(output)
            if not existed:
                output.rmdir()


def _check_out_both(old: str, new: str, folder: Path) -> tuple[Checkout, Checkout]:
    (folder / HOLDS_CHECKOUTS).touch()
    (folder / ".gitignore").write_text("*\n")
    return _check_out(old, folder / "old"), _check_out(new, folder / "new")


def _check_out(name: str, place: Path) -> Checkout:
    """Make `place` the folder with the side's results, also where that is not the top of its tree."""
    checkout = check_out(name, place.with_suffix(".tree"))
    checkout = replace(checkout, name="the working tree") if name in (".", "./") else checkout
    if not checkout.prefix.parts:
        return replace(checkout, root=checkout.root.rename(place))
    place.symlink_to(checkout.folder.relative_to(place.parent))
    return checkout


def _empty(folder: Path) -> None:
    """Remove what `_check_out_both` has made, and nothing else."""
    sides = [f"{side}{suffix}" for side in ("old", "new") for suffix in ("", ".tree", ".index")]
    for path in (folder / name for name in (*sides, ".gitignore", HOLDS_CHECKOUTS)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
