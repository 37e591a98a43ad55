"""Makes each side import its own code, where an install or PYTHONPATH would give both sides the same."""

import contextlib
import os
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.provenance.reader.cell import cell_lines, cell_variables, read_cell
from trainmark.provenance.reader.shell_text import IMPORTS_FROM_WORKING_FOLDER, ISOLATES_PYTHON
from trainmark.schema.settings import Settings
from trainmark.system.checkouts import Checkout, is_ignored
from trainmark.system.interpreter import FIRST_IMPORTS, OURS, Interpreter
from trainmark.workflow.ab.installed import (
    InstalledCopy,
    add_built_files,
    compiled_sources_differ,
    installed_copies,
)
from trainmark.workflow.ab.trees import counterpart

# Holds a link to each package of the side that is also installed. Putting the packages' own folder on the
# path would let its other modules hide installed ones, such as `datasets`.
_LINKS = ".imports"


def own_imports(settings: Settings, own: Checkout, other: Checkout) -> dict[str, str]:
    """Return the variables that make a cell import from its own side."""
    inherited = _folders(os.environ.get("PYTHONPATH", ""))
    configured = _folders(cell_variables(settings, repeat=1).get("PYTHONPATH", ""))
    interpreters = _interpreters(settings, own)
    editable = [folder for each in interpreters for folder in each.editable_folders]
    # These stay on the path, behind their counterparts.
    first = list(
        dict.fromkeys(filter(None, (_own_folder(path, own, other) for path in configured + editable)))
    )
    libraries = [folder for each in interpreters for folder in each.library_folders]
    libraries += [p for p in inherited + configured if p.is_absolute() and not _in_a_side(p, own, other)]
    copies = [copy for folder in libraries for copy in installed_copies(folder, own, other)]
    linked = [] if cell_lines(settings).installs_its_folder else _link(copies, settings, own, other)
    folders = {
        "PYTHONPATH": [_in_a_side(path, own, other) or path for path in inherited],
        FIRST_IMPORTS: [*first, own.folder / _LINKS] if linked else first,
    }
    env = {name: os.pathsep.join(map(str, paths)) for name, paths in folders.items() if paths}
    with contextlib.chdir(own.folder):
        _refuse_dropped_python_path(
            settings, env, {each: each for each in first} | {m: m.parent for m in linked}
        )
    return env


def _interpreters(settings: Settings, own: Checkout) -> list[Interpreter]:
    """Return the cell's interpreter, ours, and those that its shell lines name."""
    interpreter = Interpreter.of(settings)
    with contextlib.chdir(own.folder):
        named = read_cell(settings, repeat=1).interpreters - {interpreter.executable, OURS.executable}
    return [interpreter, OURS, *map(Interpreter, sorted(named))]


def _own_folder(path: Path, own: Checkout, other: Checkout) -> Path | None:
    if (mine := _in_a_side(path, own, other)) and not mine.exists():
        raise UserError(
            f"imports come from {path}, which {own.name} does not have, so both sides would run the "
            "same code. Uninstall it, and name each side's folder by a relative PYTHONPATH."
        )
    return mine


def _in_a_side(path: Path, own: Checkout, other: Checkout) -> Path | None:
    """Return the side's own such folder, or None for what is part of neither side."""
    mine, theirs = counterpart(path, own, other), counterpart(path, other, own)
    if mine and theirs and not mine.exists() and (is_ignored(path) or not theirs.exists()):
        return None
    return mine


def _link(copies: list[InstalledCopy], settings: Settings, own: Checkout, other: Checkout) -> list[Path]:
    """Put the side's source in the place of each installed copy, and return those sources."""
    for copy in copies:
        if copy.is_compiled and not settings.setup and compiled_sources_differ(own, other):
            raise UserError(
                f"{copy.installed} was compiled once, and the sides' sources differ, so both would run the "
                "same code. Let each side build its own: add `setup: pip install --no-deps .` to the config."
            )
        if copy.own and not (link := own.folder / _LINKS / copy.installed.name).is_symlink():
            add_built_files(copy, own, other)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(os.path.relpath(copy.own, link.parent))
    return [copy.own for copy in copies if copy.own]


def _refuse_dropped_python_path(
    settings: Settings, env: dict[str, str], redirected: dict[Path, Path]
) -> None:
    """Refuse a command that drops our PYTHONPATH and needs it, since nothing records what it loads.

    `redirected` has the folders and packages that we put on the path, each with the folder to import it from.
    """
    reader = read_cell(settings, os.environ | env, repeat=1)
    if not (redirected and reader.drops_python_path):
        return
    scripts = {file.resolve() for file in reader.files}
    shell = cell_lines(settings, repeat=1).with_scripts(scripts).text
    # Python searches these without our help.
    searched = [file.parent for file in scripts if file.suffix == ".py"]
    searched += [Path()] if IMPORTS_FROM_WORKING_FOLDER.search(shell) else []
    searched += [] if env[FIRST_IMPORTS] in reader.env["PYTHONPATH"] else reader.python_path
    is_isolated = ISOLATES_PYTHON.search(shell)
    found_anyway = set() if is_isolated else {folder.resolve() for folder in searched}
    reader.follow_imports(set(redirected.values()))
    for file in sorted({file.resolve() for file in reader.files} - scripts):
        roots = {root for place, root in redirected.items() if file.is_relative_to(place)}
        if roots and found_anyway.isdisjoint([*roots, file.parent]):
            cause, remedy = (
                ("Python's -I", "Leave that option out.")
                if is_isolated
                else ("dropping PYTHONPATH", "Keep what it holds, as in: PYTHONPATH=FOLDER:$PYTHONPATH")
            )
            raise UserError(
                f"by {cause}, the command would import the installed {os.path.relpath(file)}, "
                f"so both sides would run the same code. {remedy}"
            )


def _folders(search_path: str) -> list[Path]:
    return [Path(each) for each in search_path.split(os.pathsep) if each]
