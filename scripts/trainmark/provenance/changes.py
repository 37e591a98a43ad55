"""What is different now from when a stored run was measured, although its cell's id is the same."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from trainmark.provenance import variables
from trainmark.provenance.dependencies import Dependencies, find_dependencies
from trainmark.provenance.files import file_state, listing_state, short_name, users_files
from trainmark.provenance.libraries import Library
from trainmark.provenance.reached_code import CODE_SUFFIXES
from trainmark.schema.run import Loaded, Run
from trainmark.schema.spec import Spec
from trainmark.system import machine, probe
from trainmark.system.inputs import InputHasher
from trainmark.system.withheld_tuning import tuning_changes

_LONGEST_VALUE = 120
# A kernel's update changes by a little how much memory it reports.
_SAME_MEMORY_WITHIN = 0.1
# Variables with these prefixes matter only to a run that loads one of these modules.
_READERS = {
    ("TF_", "XLA_"): {"tensorflow", "jax", "jaxlib", "torch_xla"},
    machine.TORCH_PREFIXES: {"torch"},
}


class Present:
    """The files, packages, variables and hardware of this moment. It looks at each of them once."""

    def __init__(self, hardware: Mapping[str, Any]) -> None:
        """`hardware` is empty if the runs go to a cluster."""
        self._hardware, self._tuning = hardware, machine.inherited_env()
        self._speed_variables = variables.speed_variables()
        self.hasher = InputHasher()
        self._library = cache(lambda folder: Library(Path(folder)))
        self._state = cache(lambda name: file_state(name, self.hasher))
        self._listing = cache(listing_state)
        self._has_module = cache(lambda folder, name: self._library(folder).has_module(name))
        self._dependencies: dict[str, Dependencies] = {}

    def changes(self, run: Run, spec: Spec, outputs: set[str], can_run_here: bool) -> list[str]:
        """`outputs` are the files that the cell's runs write. What a run did not record is not compared."""
        if spec.cell not in self._dependencies:
            self._dependencies[spec.cell] = find_dependencies(spec, self.hasher)
        now = self._dependencies[spec.cell]
        found = [*self._in_files(run, spec, now, outputs), *self._in_packages(run, now)]
        found += [*self._in_variables(run, spec), *tuning_changes(spec, run)]
        # An edit of its inputs, or a lock that it lacked, would leave it without a number today.
        found += ["an earlier release stored it with a warning"] if run.warnings else []
        return [*self._in_hardware(run, spec), *found] if can_run_here else found

    def _in_hardware(self, run: Run, spec: Spec) -> Iterator[str]:
        then, now = run.hardware, self._hardware
        if then and now:
            parts = ["cpu", "cores", *(["gpu", "driver"] if spec.settings.on_gpu else [])]
            if abs(then.get("memory_gib", 0) - now["memory_gib"]) > _SAME_MEMORY_WITHIN * now["memory_gib"]:
                parts.append("memory_gib")
            yield from _differences(parts, then, now, "unknown")

    def _in_files(self, run: Run, spec: Spec, now: Dependencies, outputs: set[str]) -> Iterator[str]:
        # Earlier releases also listed files that are not the user's.
        names = set(run.code) if run.loaded else users_files(run.code, spec, self.hasher)
        for name in sorted(names - outputs):
            if (state := self._state(short_name(name))) and state != run.code.get(name, state):
                yield f"{name} was edited"
            # Outside the working directory, it may have been a temporary file, or one on a node's own disk.
            elif not state and not Path(name).is_absolute():
                yield f"{name} is gone"
        if run.loaded:
            # A new file may stand in the place of one that the run loaded, as after a change of PYTHONPATH.
            new = now.shell_files | {name for name in now.files if Path(name).suffix in CODE_SUFFIXES}
            new -= set(run.loaded.unused_code) | now.shell_outputs
            for name, was_there in run.loaded.looked_for.items():
                if bool(self._state(name)) != was_there and name not in outputs | now.shell_outputs:
                    yield f"{name} is gone" if was_there else f"{name} is new"
            for folder, then in run.loaded.listings.items():
                if self._listing(folder) not in (then, ""):
                    yield f"the folder {folder} has other files"
        else:  # the packages show that it recorded its code, also where it reached none
            new = {name for name in now.files if name.endswith(".py") and (run.code or run.packages)}
        yield from (f"{name} is new" for name in sorted(new - names - outputs))

    def _in_packages(self, run: Run, now: Dependencies) -> Iterator[str]:
        if run.packages and now.packages and not (run.loaded and run.loaded.is_complete):
            names = (run.packages.keys() | now.packages.keys()) - {"trainmark"}
            chosen = sorted(names if run.loaded else filter(probe.is_framework, names))
            yield from _differences(chosen, run.packages, now.packages, "not installed")
        if run.loaded:
            yield from self._in_libraries(run.loaded, now)

    def _in_libraries(self, loaded: Loaded, now: Dependencies) -> Iterator[str]:
        named = [short_name(folder) for folder in now.library_folders]
        if now.pythons and (gone := set(loaded.pythons) - now.pythons):
            yield f"Python was {min(gone)}, and is {' and '.join(sorted(now.pythons))}"
        for folder, packages in loaded.libraries.items():
            # The command may lead to another interpreter now, as when another environment is active.
            is_replaced = folder in loaded.named_libraries and folder not in named
            others = [each for each in named if each not in loaded.named_libraries] or named
            libraries = [self._library(each) for each in (others if is_replaced and named else [folder])]
            for package, then in packages.items() if any(each.folder.is_dir() for each in libraries) else ():
                state = next(filter(None, (library.state(package) for library in libraries)), "")
                if state != then:
                    yield _package_change(package, then, state)
        for module in loaded.absent_modules:
            if any(self._has_module(folder, module) for folder in named or loaded.libraries):
                yield f"the module {module}, which it looked for, is installed now"

    def _in_variables(self, run: Run, spec: Spec) -> Iterator[str]:
        left_out = {*spec.settings.env, *(run.loaded.job_variables if run.loaded else ())}
        before = machine.inherited_env(run.inherited_env)
        tuning = {name for name in before | self._tuning if _can_matter(name, run, spec)} - left_out
        yield from _differences(sorted(filter(variables.counts, tuning)), before, self._tuning, "unset")
        if run.loaded:
            then, now = run.loaded.speed_variables, self._speed_variables
            yield from _differences(sorted((then | now).keys() - left_out), then, now, "unset")
        named = sorted(filter(variables.counts, run.variables.keys() - left_out - tuning))
        yield from _differences(
            named, run.variables, {n: variables.recorded_value(n) for n in named}, "unset"
        )


def _can_matter(variable: str, run: Run, spec: Spec) -> bool:
    if not run.loaded:  # runs have recorded PyTorch's variables for as long as their packages
        return bool(run.packages) or not variable.startswith(machine.TORCH_PREFIXES)
    if not (run.loaded.is_complete and run.loaded.pythons):  # nothing is known of what it loaded
        return True
    if variable.startswith("NCCL_"):
        return spec.settings.on_gpu
    readers = [modules for prefixes, modules in _READERS.items() if variable.startswith(prefixes)]
    # A framework in a source checkout is among the run's code, and not among its libraries.
    loaded = {*run.imports, *(Path(name).parent.name for name in run.code if name.endswith("/__init__.py"))}
    return all(modules & loaded for modules in readers)


def _package_change(package: str, then: str, now: str) -> str:
    old, new = then.rpartition(" ")[0], now.rpartition(" ")[0] or "not installed"
    return (
        f"the files of {package} {old} have changed" if old == new else f"{package} was {old}, and is {new}"
    )


def _differences(
    names: list[str], then: Mapping[str, Any], now: Mapping[str, Any], absent: str
) -> Iterator[str]:
    for name in names:
        old, new = (str(side.get(name) or absent) for side in (then, now))
        if old != new:
            is_short = max(len(old), len(new)) <= _LONGEST_VALUE and variables.HASHED not in old + new
            yield f"{name} was {old}, and is {new}" if is_short else f"{name} has another value"


def unrecorded_edits(run: Run, siblings: Iterable[Run], root: Path) -> list[str]:
    """For a run of an earlier release: the files that later repeats read, and that are younger than it.

    That release did not record them, so this is all that keeps it from being pooled across such an edit.
    """
    if run.loaded or not run.ended:
        return []
    names = {name for each in siblings if each.loaded for name in each.code.keys() - set(each.written)}
    ended, edited = datetime.fromisoformat(run.ended).timestamp(), []
    for name in sorted(names - run.code.keys()):
        with suppress(OSError):
            edited += [name] if (root / name).stat().st_mtime > ended else []
    return edited
