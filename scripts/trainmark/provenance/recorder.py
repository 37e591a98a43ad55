"""Records what a run has loaded and read, from the notes of its hooks and from its command."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from trainmark.provenance import variables
from trainmark.provenance.dependencies import find_dependencies
from trainmark.provenance.files import file_state, listing_state, short_name, users_files
from trainmark.provenance.libraries import Library, module_of
from trainmark.provenance.notes import Notes
from trainmark.provenance.reached_code import CODE_SUFFIXES, names_in_python
from trainmark.schema.run import Loaded, Run
from trainmark.schema.spec import Spec
from trainmark.system.inputs import InputHasher
from trainmark.train.hooks import loaded as hook

# The state of a file that changed after the run had read it. It equals no hash.
_UNKNOWN = "unknown"
# The kernel stamps files with a coarse clock, which may be this far behind.
_STAMP_LAG_NS = 10**7


class Recorder:
    """Made just before a run starts."""

    def __init__(self, spec: Spec, hasher: InputHasher) -> None:
        self._spec, self._named = spec, find_dependencies(spec, hasher)
        self._states = {name: file_state(name, hasher) for name in self._named.files}
        self._stamps, self._started = _stamps(self._named.files), time.time_ns()
        hasher.remember()
        # The modules that were edited after the run had loaded them.
        self.edited: set[str] = set()

    def completed(self, run: Run, notes: Notes, hasher: InputHasher) -> Run:
        """For when the run has ended."""
        spec, before, after = self._spec, self._named, find_dependencies(self._spec, hasher)
        loaded = Loaded(
            named_libraries=[short_name(folder) for folder in after.library_folders],
            pythons=sorted(after.pythons.intersection(notes[hook.PYTHON])),
            ranks=len(notes[hook.RANK]),
            framework_processes=len(notes[hook.FRAMEWORK]),
            speed_variables=variables.speed_variables(),
        )
        imports, loose_files = _add_libraries(loaded, notes)
        read, written = (_by_short_name(notes[kind]) for kind in (hook.READ, hook.WRITTEN))
        opened = written | read
        named, shell_files = before.files | after.files, before.shell_files | after.shell_files
        loaded.is_complete = bool(
            (notes[hook.PYTHON] or not after.names_python)
            and not (after.evades_hook or notes[hook.UNWATCHED])
            and all(name in opened for name in shell_files if name.endswith(".py"))
            and all(Path(folder).is_dir() for folder in imports.values())
        )
        # The hook does not see into the other programs that Python code starts.
        programs = {name for name in named if Path(name).suffix in CODE_SUFFIXES - {".py"}}
        used = shell_files | programs if loaded.is_complete else named
        used |= users_files([*opened, *notes[hook.PASSED], *loose_files], spec, hasher)
        modified = self._modified(used)
        # Settings that a program reads, and saves again as they were, are no output of it.
        modified -= {
            name for name in written.keys() & read if self._states.get(name) == file_state(name, hasher)
        }
        used -= modified & {*after.shell_outputs, *written}
        code = self._code(used, modified, opened, hasher)
        loaded.unused_code = sorted(named - code.keys())
        in_python, looked_for = names_in_python([*code, *self._python_inputs(opened, hasher)])
        unread = users_files({*read, *looked_for} - written.keys() - code.keys(), spec, hasher)
        # Outside the working directory, it may have been a temporary file.
        unread = set(filterfalse(os.path.isabs, unread - self._modified(unread)))
        loaded.looked_for = {name: os.path.isfile(name) for name in sorted(unread)}  # noqa: PTH113 (any text)
        loaded.listings = self._listings(notes, code, hasher)
        names = set(filter(variables.counts, before.shell_variables | in_python)) - spec.settings.env.keys()
        inherited = names.union(run.inherited_env, loaded.speed_variables)
        loaded.job_variables = variables.set_by_the_job(inherited, spec.settings.cluster)
        return replace(
            run,
            variables={name: variables.recorded_value(name) for name in sorted(names)},
            packages=before.packages,
            code=code,
            written=sorted(modified & code.keys()),
            imports=imports,
            loaded=loaded,
        )

    def _listings(self, notes: Notes, code: dict[str, str], hasher: InputHasher) -> dict[str, str]:
        """Of the folders in which it found its data. The working directory gains files all the time."""
        with_data = {str(Path(name).parent) for name in code if Path(name).suffix not in CODE_SUFFIXES}
        listed = users_files(notes[hook.LISTED], self._spec, hasher) & with_data
        return {folder: listing_state(folder) for folder in sorted(listed - self._modified(listed))}

    def _modified(self, names: set[str]) -> set[str]:
        """While the run lasted. Where there is an earlier time stamp to go by, the clocks need not agree."""
        earliest, now = self._started - _STAMP_LAG_NS, time.time_ns()
        return {
            name
            for name, stamp in _stamps(names).items()
            if (stamp != self._stamps[name] if name in self._stamps else earliest < stamp <= now)
        }

    def _code(
        self, names: set[str], modified: set[str], opened: dict[str, int], hasher: InputHasher
    ) -> dict[str, str]:
        """The state in which the run met each file that is still there."""
        states = {name: state for name in sorted(names) if (state := file_state(name, hasher))}
        hasher.remember()
        for name, stamp in _stamps(modified & states.keys()).items():
            if stamp > opened.get(name, stamp):
                states[name] = _UNKNOWN
                self.edited |= {name} if name.endswith(".py") else set()
            elif name not in opened and Path(name).suffix in CODE_SUFFIXES:
                states[name] = self._states.get(name, states[name])  # a shell reads its script at the start
        return states

    def _python_inputs(self, opened: dict[str, int], hasher: InputHasher) -> list[str]:
        """The modules among the inputs, which name variables like any others."""
        inputs = (name for pattern in self._spec.inputs for name in hasher.files(pattern))
        modules = (short_name(name) for name in inputs if name.endswith(".py"))
        return [name for name in modules if name in opened or not opened]


def _add_libraries(loaded: Loaded, notes: Notes) -> tuple[dict[str, str], list[Path]]:
    """Returns the folder of each module, and the files in those folders that no package owns."""
    entries = defaultdict(set)
    for name in notes[hook.LIBRARY]:
        marker = max(hook.LIBRARY_FOLDERS, key=name.rfind)
        start, _, entry = name.rpartition(marker)
        # To list what is installed, as some frameworks do, is not to load it.
        if not entry.partition("/")[0].endswith(("-info", ".pth")) and module_of(entry) != "trainmark":
            entries[short_name(start + marker)].add(entry)
    imports, loose_files = dict[str, str](), list[Path]()
    for folder, names in entries.items():
        library = Library(Path(folder))
        present = {name for name in names if (library.folder / name).exists() or not library.folder.is_dir()}
        packages, unowned = library.owners(present)
        loaded.libraries[folder] = {package: library.state(package) for package in sorted(packages)}
        imports |= {module_of(name): folder for name in sorted(present)}
        for path in (library.folder / name for name in unowned):
            loose_files += path.rglob("*.py") if path.is_dir() else [path]
    folders = (loaded.named_libraries or loaded.libraries) if notes[hook.ABSENT] else []
    libraries = [Library(Path(folder)) for folder in folders]
    absent = filter(str.isidentifier, sorted(notes[hook.ABSENT]))
    loaded.absent_modules = [name for name in absent if not any(each.has_module(name) for each in libraries)]
    return imports, loose_files


def _by_short_name(times: dict[str, int]) -> dict[str, int]:
    return {short_name(name): time for name, time in times.items()}


def _stamps(names: Iterable[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with suppress(OSError):
            found[name] = os.stat(name).st_mtime_ns  # noqa: PTH116 (thousands of files)
    return found
