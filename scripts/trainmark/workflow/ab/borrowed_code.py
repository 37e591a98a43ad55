"""Refuses a cell that takes the tree's code from outside its side, since both sides would run the same."""

import os
from collections.abc import Iterator
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.provenance.files import CODE_SUFFIXES, SETTINGS_SUFFIXES
from trainmark.provenance.reader.cell import cell_lines, cell_variables
from trainmark.provenance.reader.shell_text import ShellText
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run
from trainmark.system.checkouts import Checkout, is_ignored
from trainmark.system.folders import PACKAGE
from trainmark.workflow.ab.installed import COMPILED_SOURCES, InstalledCopy, installed_copies, modules_of
from trainmark.workflow.ab.trees import are_alike, counterpart, files_in, is_tracked
from trainmark.workloads import workload_of

_CODE = CODE_SUFFIXES | COMPILED_SOURCES


def check_command(planned: PlannedCell, own: Checkout, other: Checkout) -> None:
    """Raise UserError if the config names the tree's code by a path that is the same on both sides."""
    settings = planned.spec.settings
    lines = [cell_lines(settings, repeat=1).text, *cell_variables(settings, repeat=1).values()]
    for word, is_entered in ShellText("\n".join(lines)).absolute_paths():
        path = Path(os.path.expanduser(word))  # noqa: PTH111 (leaves an unknown ~name as it is)
        if not os.path.exists(path):  # noqa: PTH110 (takes any text)
            continue
        if _is_borrowed(path, own, other) or (is_entered and _has_changed_code(path, own, other)):
            raise UserError(
                f"{planned.benchmark} names {word}, so both sides would run the same code. "
                f"In the config, write the relative path {_relative(path, own, other)} in its place."
            )
    if workload_of(planned).runs_our_loop and _trainers_differ(own, other):
        raise UserError(
            f"the sides differ in trainmark's own built-in training, and {planned.benchmark} would run "
            "the installed one on both. Make it a command, such as: {python} -m trainmark synthetic"
        )


def check_run(planned: PlannedCell, run: Run, own: Checkout, other: Checkout) -> None:
    """Raise UserError if the record of a run shows that it loaded the tree's code from elsewhere."""
    loaded = {(own.folder / name).resolve() for name in {*run.code, *planned.spec.inputs} - {*run.written}}
    was_watched = bool(run.loaded and run.loaded.is_complete)
    subject = f"in {own.name}, {planned.benchmark}"
    for path in sorted(loaded):
        if _is_borrowed(path, own, other) and (was_watched or not _is_shadowed(path, loaded, own, other)):
            raise UserError(
                f"{subject} loaded {path}, so both sides would run the same code. Find the absolute path "
                "that leads there, in the config, a script or a link, and make it relative: each side has "
                f"its own {_relative(path, own, other)}."
            )
    if cell_lines(planned.spec.settings).installs_its_folder:  # then the installed copy is the side's own
        return
    for copy in _loaded_copies(run, loaded, own, other):
        remedy = f"{own.name} does not have it, so uninstall it."
        if copy.own:
            folder = os.path.relpath(copy.own.parent, own.folder)
            remedy = f"Uninstall it, and put this into the config: env: {{PYTHONPATH: {folder}}}"
        raise UserError(f"{subject} loaded {copy.installed}, so both sides would run the same code. {remedy}")


def _loaded_copies(run: Run, loaded: set[Path], own: Checkout, other: Checkout) -> Iterator[InstalledCopy]:
    for library in sorted({*run.imports.values()}):
        for copy in installed_copies(Path(library), own, other):
            # Other distributions may share a namespace package, whose own part the run did load.
            is_shared = (
                copy.own
                and copy.own.is_dir()
                and not (copy.own / "__init__.py").exists()
                and any(path.is_relative_to(copy.own) or copy.own.is_relative_to(path) for path in loaded)
            )
            if run.imports.get(copy.name) == library and not (is_shared or copy.installed == PACKAGE):
                yield copy


def _is_borrowed(path: Path, own: Checkout, other: Checkout) -> bool:
    """Tell whether a file is the tree's code, and lies outside this side.

    Data that both sides share, files that git does not track, and the running trainmark do not count.
    """
    path, mine, theirs = path.resolve(), counterpart(path, own, other), counterpart(path, other, own)
    if not (mine and theirs and path.is_file()) or path.is_relative_to(PACKAGE):
        return False
    if path == mine or (not own.commit and path == own.origin / mine.relative_to(own.root)):
        return False
    is_code, differs = path.suffix in _CODE, not are_alike(mine, theirs)
    if own.tracked or other.tracked:
        return (is_tracked(mine, own) or is_tracked(theirs, other)) and (is_code or differs)
    is_in_both = mine.is_file() and theirs.is_file() and mine.resolve().is_relative_to(own.root)
    return is_in_both and (is_code or (differs and path.suffix in SETTINGS_SUFFIXES)) and not is_ignored(path)


def _is_shadowed(path: Path, loaded: set[Path], own: Checkout, other: Checkout) -> bool:
    """Tell whether the side's own copy of a file is in the record too.

    For a run that was not watched, the reader finds a module in every folder of the path, and Python takes
    only the first.
    """
    mine = counterpart(path, own, other)
    assert mine
    return not loaded.isdisjoint([mine, *mine.parents])


def _has_changed_code(folder: Path, own: Checkout, other: Checkout) -> bool:
    mine, theirs = counterpart(folder, own, other), counterpart(folder, other, own)
    if not (mine and theirs):
        return False
    names = files_in(mine, _CODE) | files_in(theirs, _CODE)
    return any(not are_alike(mine / n, theirs / n) and _is_borrowed(folder / n, own, other) for n in names)


def _trainers_differ(own: Checkout, other: Checkout) -> bool:
    """Tell whether the tree is trainmark itself, and its sides would train in different ways."""
    for package in modules_of(own).get(PACKAGE.name, ()):
        mine, theirs = package / "train", other.root / package.relative_to(own.root) / "train"
        if not all(are_alike(mine / name, theirs / name) for name in files_in(mine, {".py"})):
            return theirs.is_dir()
    return False


def _relative(path: Path, own: Checkout, other: Checkout) -> str:
    return os.path.relpath(counterpart(path, own, other) or path, own.folder)
