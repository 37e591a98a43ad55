"""Records what a run has loaded and read, from the notes of its hooks and from its command."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from pathlib import Path

from trainmark.provenance import variables
from trainmark.provenance.dependencies import find_dependencies
from trainmark.provenance.files import CODE_SUFFIXES, file_state, listing_state, short_name, users_files
from trainmark.provenance.libraries import Library, module_of
from trainmark.provenance.notes import Notes
from trainmark.provenance.reader.code_reader import read_source
from trainmark.provenance.reader.python_text import PythonText
from trainmark.schema.run import Loaded, Run
from trainmark.schema.spec import Spec
from trainmark.system.images import apptainer
from trainmark.system.inputs import InputHasher
from trainmark.train.hooks import loaded as hook

# The state of a file that changed after the run had read it. It equals no hash.
_UNKNOWN = "unknown"
# The kernel stamps files with a coarse clock, which may be this far behind.
_STAMP_LAG_NS = 10**7


def imported_packages(run: Run) -> set[str]:
    """Return the top-level packages that a run was seen to import, wherever they lie.

    Never derive these from `run.code`, which leaves out the cell's inputs and the system's folders.
    """
    return {*run.imports, *((run.loaded and run.loaded.source_packages) or ())}


class Recorder:
    """Create one just before a run starts, and call `complete` when the run has ended."""

    def __init__(self, spec: Spec, hasher: InputHasher) -> None:
        self._spec, self._named = spec, find_dependencies(spec, hasher)
        self._states = {name: file_state(name, hasher) for name in self._named.files}
        self._stamps, self._started = _time_stamps(self._named.files), time.time_ns()
        hasher.remember()
        self.modules_edited_during_run: set[str] = set()

    def complete(self, run: Run, notes: Notes, hasher: InputHasher) -> Run:
        """Return the run with its record."""
        spec, before, after = self._spec, self._named, find_dependencies(self._spec, hasher)
        loaded = Loaded(
            named_libraries=[short_name(folder) for folder in after.library_folders],
            pythons=sorted(after.pythons.intersection(notes[hook.PYTHON])),
            ranks=len(notes[hook.RANK]),
            framework_processes=len(notes[hook.FRAMEWORK]),
            speed_variables=variables.speed_variables(),
            source_packages=sorted(notes[hook.SOURCE_PACKAGE]),
        )
        imports, unowned_files = _record_libraries(loaded, notes)
        read, written = (_by_short_name(notes[kind]) for kind in (hook.READ, hook.WRITTEN))
        opened = written | read
        named, shell_files = before.files | after.files, before.shell_files | after.shell_files
        loaded.is_complete = (
            (bool(notes[hook.PYTHON]) or not after.starts_python)
            and not (after.may_miss_hook or notes[hook.UNWATCHED])
            and all(name in opened for name in shell_files if name.endswith(".py"))
            and all(Path(folder).is_dir() for folder in imports.values())
        )

        # The hook does not see into the other programs that Python code starts.
        programs = {name for name in named if Path(name).suffix in CODE_SUFFIXES - {".py"}}
        used = shell_files | programs if loaded.is_complete else named
        used |= users_files([*opened, *notes[hook.PASSED], *unowned_files], spec, hasher)
        modified = self._modified_during_run(used)
        # Settings that a program reads, and saves again as they were, are no output of it.
        modified -= {
            name for name in written.keys() & read if self._states.get(name) == file_state(name, hasher)
        }
        used -= modified & {*after.shell_outputs, *written}
        code = self._states_as_read(used, modified, opened, hasher)
        loaded.unused_code = sorted(named - code.keys())
        loaded.listings = self._data_folder_states(notes, code, hasher)

        # The hook hears neither of a variable that is read nor of a check whether a file exists.
        modules = [name for name in code if name.endswith(".py")] + self._modules_in_inputs(opened, hasher)
        python = PythonText("\n".join(read_source(Path(name)) for name in modules))
        unread = {*read, *python.files_looked_for()} - written.keys() - code.keys()
        loaded.looked_for = self._existence(users_files(unread, spec, hasher))
        names = set(filter(variables.counts, before.shell_variables | python.variables()))
        if spec.settings.interpreter.image:
            names |= set(filter(variables.counts, apptainer.steering_variables()))
        names -= spec.settings.env.keys()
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

    def _existence(self, names: set[str]) -> dict[str, bool]:
        # Outside the working directory, it may have been a temporary file.
        lasting = filterfalse(os.path.isabs, names - self._modified_during_run(names))
        return {name: os.path.isfile(name) for name in sorted(lasting)}  # noqa: PTH113 (takes any text)

    def _data_folder_states(self, notes: Notes, code: dict[str, str], hasher: InputHasher) -> dict[str, str]:
        """Hash the listing of each folder in which the run found data. Others gain files all the time."""
        with_data = {str(Path(name).parent) for name in code if Path(name).suffix not in CODE_SUFFIXES}
        listed = users_files(notes[hook.LISTED], self._spec, hasher) & with_data
        return {name: listing_state(name) for name in sorted(listed - self._modified_during_run(listed))}

    def _modified_during_run(self, names: set[str]) -> set[str]:
        earliest, now = self._started - _STAMP_LAG_NS, time.time_ns()
        return {
            name
            for name, stamp in _time_stamps(names).items()
            # An earlier time stamp is better, since a file server's clock may differ from ours.
            if (stamp != self._stamps[name] if name in self._stamps else earliest < stamp <= now)
        }

    def _states_as_read(
        self, names: set[str], modified: set[str], opened: dict[str, int], hasher: InputHasher
    ) -> dict[str, str]:
        """Return the state in which the run met each file that is still there."""
        states = {name: state for name in sorted(names) if (state := file_state(name, hasher))}
        hasher.remember()
        for name, stamp in _time_stamps(modified & states.keys()).items():
            if stamp > opened.get(name, stamp):
                states[name] = _UNKNOWN
                self.modules_edited_during_run |= {name} if name.endswith(".py") else set()
            elif name not in opened and Path(name).suffix in CODE_SUFFIXES:
                states[name] = self._states.get(name, states[name])  # a shell reads its script at the start
        return states

    def _modules_in_inputs(self, opened: dict[str, int], hasher: InputHasher) -> list[str]:
        inputs = (name for pattern in self._spec.inputs for name in hasher.files(pattern))
        modules = (short_name(name) for name in inputs if name.endswith(".py"))
        return [name for name in modules if name in opened or not opened]


def _record_libraries(loaded: Loaded, notes: Notes) -> tuple[dict[str, str], list[Path]]:
    """Add the installed packages to `loaded`. Return each module's folder, and the files of no package."""
    entries = defaultdict(set)
    for name in notes[hook.LIBRARY]:
        marker = max(hook.LIBRARY_FOLDERS, key=name.rfind)
        start, _, entry = name.rpartition(marker)
        # To list what is installed, as some frameworks do, is not to load it.
        if not entry.partition("/")[0].endswith(("-info", ".pth")) and module_of(entry) != "trainmark":
            entries[short_name(start + marker)].add(entry)
    imports, unowned_files = dict[str, str](), list[Path]()
    library_in = cache(lambda folder: Library(Path(folder)))
    for folder, names in entries.items():
        library = library_in(folder)
        present = {name for name in names if (library.folder / name).exists() or not library.folder.is_dir()}
        packages, unowned = library.owners(present)
        loaded.libraries[folder] = {package: library.state(package) for package in sorted(packages)}
        imports |= {module_of(name): folder for name in sorted(present)}
        for path in (library.folder / name for name in unowned):
            unowned_files += path.rglob("*.py") if path.is_dir() else [path]
    libraries = list(map(library_in, loaded.named_libraries or loaded.libraries))
    absent = filter(str.isidentifier, sorted(notes[hook.ABSENT]))
    loaded.absent_modules = [name for name in absent if not any(each.has_module(name) for each in libraries)]
    return imports, unowned_files


def _by_short_name(times: dict[str, int]) -> dict[str, int]:
    return {short_name(name): time for name, time in times.items()}


def _time_stamps(names: Iterable[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with suppress(OSError):
            found[name] = os.stat(name).st_mtime_ns  # noqa: PTH116 (thousands of files)
    return found
