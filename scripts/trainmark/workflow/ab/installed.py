"""Recognises the packages of the user's tree among those that are installed without `-e`."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainmark.provenance.libraries import Library
from trainmark.system.checkouts import Checkout
from trainmark.workflow.ab.trees import are_alike, counterpart, files_in, is_tracked

COMPILED_SOURCES = {".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90"}
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_PROJECT_NAME = re.compile(r"""\bname\s*=\s*["']?([\w.-]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class InstalledCopy:
    """A top-level package or module that a library folder holds, and that comes from the user's tree."""

    installed: Path
    # Its source in each side, or None where a side does not have it.
    own: Path | None
    other: Path | None

    @property
    def name(self) -> str:
        return self.installed.stem

    @property
    def is_compiled(self) -> bool:
        return any(self.installed.rglob("*.so"))


@cache
def installed_copies(library: Path, own: Checkout, other: Checkout) -> list[InstalledCopy]:
    """Return the tree's packages in a library folder, without those that only share a name with one."""
    copies = []
    for name in sorted(modules_of(own).keys() | modules_of(other).keys()):
        if (installed := library / name).exists():
            mine, theirs = _source_of(installed, own), _source_of(installed, other)
            if (mine and _is_built_from(installed, mine, own, other)) or (
                theirs and _is_built_from(installed, theirs, other, own)
            ):
                copies.append(InstalledCopy(installed, mine, theirs))
    return copies


@cache
def modules_of(checkout: Checkout) -> dict[str, set[Path]]:
    """Return, by file name, each folder and Python file that could be imported as a top-level module."""
    files = files_in(checkout.root, {".py"})
    packages = {name.parent for name in files if name.name == "__init__.py" and name.parent.parts}
    modules = defaultdict(set)
    for name in {part for file in files for part in (file, *file.parents[:-1])}:
        if packages.isdisjoint(name.parents):
            modules[name.name].add(checkout.root / name)
    return dict(modules)


def compiled_sources_differ(own: Checkout, other: Checkout) -> bool:
    """Tell whether an extension that was compiled once may be wrong for one of the sides."""
    names = {
        name
        for side in (own, other)
        for name in files_in(side.root, COMPILED_SOURCES)
        if not side.tracked or str(name) in side.tracked
    }
    return not all(are_alike(own.root / name, other.root / name) for name in names)


def add_built_files(copy: InstalledCopy, own: Checkout, other: Checkout) -> None:
    """Give a side the files that only the build makes, such as `_version.py` and compiled extensions."""
    assert copy.own
    skips_compiled = copy.is_compiled and compiled_sources_differ(own, other)
    for file in copy.installed.rglob("*"):
        name = file.relative_to(copy.installed)
        if not file.is_file() or file.suffix == ".pyc" or (skips_compiled and file.suffix == ".so"):
            continue
        theirs, target = copy.other and copy.other / name, copy.own / name
        is_source = theirs and theirs.exists() and (is_tracked(theirs, other) or not other.tracked)
        if not (is_source or target.exists()) and target.resolve().is_relative_to(own.root):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, target)


def _source_of(installed: Path, checkout: Checkout) -> Path | None:
    """Return the side's module that is most like an installed one, apart from the copies in build/."""

    def rank(source: Path) -> tuple[bool, int, int]:
        shared = _shared_files(installed, source)
        has_tracked = any(is_tracked(source / name, checkout) for name in shared)
        return has_tracked, len(shared), -len(source.parts)

    sources = sorted(modules_of(checkout).get(installed.name, ()))
    sources = [each for each in sources if "build" not in each.relative_to(checkout.root).parts[:-1]]
    return max((each for each in sources if _shared_files(installed, each)), key=rank, default=None)


def _shared_files(installed: Path, source: Path) -> list[Path]:
    """Return the relative names of the Python files that both have. That of a single file is empty."""
    names = files_in(source, {".py"}) if source.is_dir() else {Path()}
    return sorted(name for name in names if (installed / name).is_file())


def _is_built_from(installed: Path, source: Path, own: Checkout, other: Checkout) -> bool:
    """Tell whether an installed module was built from this source.

    Its package's name or origin can prove that. Otherwise it takes two of three signs.
    """
    shared, library = _shared_files(installed, source), Library(installed.parent)
    owners = library.all_owners({str(installed.name / name) for name in shared})
    projects = [folder for folder in source.parents if folder.is_relative_to(own.root)]
    names = {name for folder in projects for name in _project_names(folder)}
    for owner in owners:
        origin = library.source_folder(owner)
        place = origin and counterpart(origin, own, other)
        if _normalised(owner) in names or (place in projects):
            return True
    top = source.parent.parent if source.parent.name == "src" else source.parent
    lies_at_the_top = top in (own.root, own.folder) or any((top / name).exists() for name in _PROJECT_FILES)
    has_a_like_file = any(
        (source / name).stat().st_size and are_alike(source / name, installed / name) for name in shared
    )
    return sum([not owners, lies_at_the_top, has_a_like_file]) >= 2


def _project_names(folder: Path) -> Iterator[str]:
    """Yield the first name in each project file. Later ones are those of authors or of tools."""
    for file in _PROJECT_FILES:
        with suppress(OSError):
            text = (folder / file).read_text(errors="replace")
            text = re.split(r"^\[(?:project|tool\.poetry)\]|\bsetup\(", text, maxsplit=1, flags=re.M)[-1]
            text = re.sub(r"\{[^{}]*\}", "", text)
            yield from map(_normalised, _PROJECT_NAME.findall(text)[:1])


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
