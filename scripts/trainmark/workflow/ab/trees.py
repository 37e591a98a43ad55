"""Finds each side's own copy of a file in the user's tree."""

import filecmp
from pathlib import Path

from trainmark.system.checkouts import Checkout


def counterpart(path: Path, own: Checkout, other: Checkout) -> Path | None:
    """Return where `own` has, or would have, the file at an absolute path; None if that is in no tree."""
    places = {Path.cwd(): own.folder}
    for each in (other, own):
        places[each.origin / each.prefix] = own.folder
        if each.prefix == own.prefix:
            places[each.origin] = own.root
    if own.prefix.parts:
        places.setdefault(Path.cwd().parents[len(own.prefix.parts) - 1], own.root)
    # These may lie inside a tree.
    places |= {other.root: own.root, own.root: own.root}
    for origin in sorted(places, key=lambda each: -len(each.parts)) if path.is_absolute() else ():
        if path.resolve().is_relative_to(origin):
            return places[origin] / path.resolve().relative_to(origin)
    return None


def is_tracked(path: Path, checkout: Checkout) -> bool:
    """Tell whether git tracks this file of a checkout."""
    return str(path.relative_to(checkout.root)) in checkout.tracked


def files_in(folder: Path, suffixes: set[str]) -> set[Path]:
    """Return the relative names of a folder's files with these suffixes, unless hidden or behind a link."""
    found = (path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix in suffixes)
    return {name for name in found if not any(part.startswith(".") for part in name.parts)}


def are_alike(one: Path, other: Path) -> bool:
    """Tell whether both are files, with the same contents."""
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
