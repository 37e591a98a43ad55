"""What is different now from when a stored run was measured, although its cell's id is the same."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from trainmark.messages.provenance import ChangeMessage
from trainmark.provenance import images, variables
from trainmark.provenance.dependencies import Dependencies, find_dependencies
from trainmark.provenance.files import CODE_SUFFIXES, file_state, listing_state, short_name, users_files
from trainmark.provenance.libraries import Library
from trainmark.provenance.recorder import imported_packages
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.pool import SSH_ORIGIN, unlike_parts
from trainmark.schema.run import CLOCK_METHOD, Loaded, Run
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.spec import Spec
from trainmark.system import machine, probe
from trainmark.system.inputs import InputHasher
from trainmark.system.withheld_tuning import withheld_switches

_LONGEST_VALUE = 120
# Variables with these prefixes matter only to a run that loads one of these modules.
_MODULES_BY_PREFIX = {
    ("TF_", "XLA_"): {"tensorflow", "jax", "jaxlib", "torch_xla"},
    machine.TORCH_PREFIXES: {"torch"},
}
_SYNTHETIC_AT_BATCH_1 = re.compile(r"\btrainmark\s+synthetic\b(?!.*--no-tuning).*--batch-size[ =]1\b")


class CurrentState:
    """The files, packages, variables and hardware of this moment. It looks at each of them once."""

    def __init__(self, hardware: Mapping[str, Any], hosts: Iterable[str] = ()) -> None:
        # The hardware is empty if the runs go to a cluster. In a pool, each cell has its own.
        self._hardware, self._tuning = hardware, machine.inherited_env()
        self._hosts = set(hosts)
        self._speed_variables = variables.speed_variables()
        self._env = dict(os.environ)  # decoded once, and not for each cell
        self.hasher = InputHasher()
        self._library = cache(lambda folder: Library(Path(folder)))
        self._state = cache(lambda name: file_state(name, self.hasher))
        self._listing = cache(listing_state)
        self._has_module = cache(lambda folder, name: self._library(folder).has_module(name))
        self._dependencies: dict[str, Dependencies] = {}

    def changes_since(self, run: Run, spec: Spec, outputs: set[str], can_run_here: bool) -> list[Diagnostic]:
        """Return what differs from a run's record. `outputs` are the files that the cell's runs write."""
        if spec.cell not in self._dependencies:
            self._dependencies[spec.cell] = find_dependencies(spec, self.hasher, self._env)
        now = self._dependencies[spec.cell]
        found = [*self._in_files(run, spec, now, outputs), *self._in_packages(run, now)]
        found += [*self._in_variables(run, spec), *tuning_changes(spec, run)]
        found += images.changes(run, spec)
        # An edit of its inputs, or a lock that it lacked, would leave it without a number today.
        found += [ChangeMessage.STORED_WITH_WARNING()] if run.warnings else []
        found += [ChangeMessage.EARLIER_CLOCK()] if _needs_todays_clock(run, spec) else []
        return [*self._in_hardware(run, spec), *found] if can_run_here else found

    def _in_hardware(self, run: Run, spec: Spec) -> Iterator[Diagnostic]:
        then, now, on_gpu = run.hardware, spec.hardware or self._hardware, spec.settings.on_gpu
        if then and now:
            firsts = now.get("first_gpus", [])[: spec.settings.gpus_needed]
            now = {**now, **(firsts[-1] if firsts else {})}
            # Allocations on like nodes differ in their cores, of which a run takes only those it asks for.
            with_cores = not spec.hardware or spec.origin == SSH_ORIGIN or run.oversubscribed
            yield from _differences(unlike_parts(then, now, on_gpu, with_cores), then, now, "unknown")
        if run.origin != spec.origin:
            old, new = (origin or "a scheduler's cluster" for origin in (run.origin, spec.origin))
            yield ChangeMessage.VALUE_CHANGED(name="the place", old=old, new=new)
        # Rented machines with the same parts may have another network, and a probe is about its very nodes.
        elif self._hosts and (spec.origin == SSH_ORIGIN or isinstance(spec.settings, ProbeSettings)):
            yield from (ChangeMessage.HOST_LEFT_OUT(name=h) for h in run.hosts if h not in self._hosts)

    def _in_files(self, run: Run, spec: Spec, now: Dependencies, outputs: set[str]) -> Iterator[Diagnostic]:
        # Earlier releases also listed files that are not the user's.
        names = set(run.code) if run.loaded else users_files(run.code, spec, self.hasher)
        for name in sorted(names - outputs):
            if (state := self._state(short_name(name))) and state != run.code.get(name, state):
                yield ChangeMessage.FILE_EDITED(name=name)
            # Outside the working directory, it may have been a temporary file, or one on a node's own disk.
            elif not state and not Path(name).is_absolute():
                yield ChangeMessage.FILE_GONE(name=name)
        if run.loaded:
            # A new file may stand in the place of one that the run loaded, as after a change of PYTHONPATH.
            new = now.shell_files | {name for name in now.files if Path(name).suffix in CODE_SUFFIXES}
            new -= set(run.loaded.unused_code) | now.shell_outputs
            for name, was_there in run.loaded.looked_for.items():
                if bool(self._state(name)) != was_there and name not in outputs | now.shell_outputs:
                    yield (ChangeMessage.FILE_GONE if was_there else ChangeMessage.FILE_NEW)(name=name)
            for folder, then in run.loaded.listings.items():
                if self._listing(folder) not in (then, ""):
                    yield ChangeMessage.FOLDER_CHANGED(name=folder)
        else:  # the packages show that it recorded its code, also where it reached none
            new = {name for name in now.files if name.endswith(".py") and (run.code or run.packages)}
        yield from (ChangeMessage.FILE_NEW(name=name) for name in sorted(new - names - outputs))

    def _in_packages(self, run: Run, now: Dependencies) -> Iterator[Diagnostic]:
        if run.packages and now.packages and not (run.loaded and run.loaded.is_complete):
            names = (run.packages.keys() | now.packages.keys()) - {"trainmark"}
            chosen = sorted(names if run.loaded else filter(probe.is_framework, names))
            yield from _differences(chosen, run.packages, now.packages, "not installed")
        if run.loaded:
            yield from self._in_libraries(run.loaded, now)

    def _in_libraries(self, loaded: Loaded, now: Dependencies) -> Iterator[Diagnostic]:
        named = [short_name(folder) for folder in now.library_folders]
        if now.pythons and (gone := set(loaded.pythons) - now.pythons):
            yield ChangeMessage.VALUE_CHANGED(
                name="Python", old=min(gone), new=" and ".join(sorted(now.pythons))
            )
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
                yield ChangeMessage.MODULE_INSTALLED(name=module)

    def _in_variables(self, run: Run, spec: Spec) -> Iterator[Diagnostic]:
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
    """Tell whether a framework's tuning variable may have reached a run. If in doubt, it has."""
    if not run.loaded:  # runs have recorded PyTorch's variables for as long as their packages
        return bool(run.packages) or not variable.startswith(machine.TORCH_PREFIXES)
    if not (run.loaded.is_complete and run.loaded.pythons):  # nothing is known of what it loaded
        return True
    if variable.startswith("NCCL_"):
        return spec.settings.on_gpu
    if run.loaded.source_packages is None:  # an earlier release could miss a framework in a source checkout
        return True
    readers = [modules for prefixes, modules in _MODULES_BY_PREFIX.items() if variable.startswith(prefixes)]
    return all(modules & imported_packages(run) for modules in readers)


def tuning_changes(spec: Spec, run: Run) -> Iterator[Diagnostic]:
    """Yield the tuning switches that a run had, and that its cell now goes without."""
    withheld = withheld_switches(spec.training, runs_here=not spec.settings.cluster) if spec.training else {}
    for switch in sorted(withheld.keys() & run.tuning):
        yield ChangeMessage.TUNING_WITHDRAWN(name=switch, condition=withheld[switch])
    # A command's record has no tuning. In the releases that did not record `loaded`, this one had onednn.
    if not (run.loaded or spec.settings.on_gpu) and _SYNTHETIC_AT_BATCH_1.search(run.command):
        yield ChangeMessage.SYNTHETIC_TUNING_WITHDRAWN()


def _package_change(package: str, then: str, now: str) -> Diagnostic:
    old, new = then.rpartition(" ")[0], now.rpartition(" ")[0] or "not installed"
    if old == new:
        return ChangeMessage.PACKAGE_FILES_CHANGED(name=package, version=old)
    return ChangeMessage.VALUE_CHANGED(name=package, old=old, new=new)


def _differences(
    names: list[str], then: Mapping[str, Any], now: Mapping[str, Any], absent: str
) -> Iterator[Diagnostic]:
    for name in names:
        old, new = (str(side.get(name) or absent) for side in (then, now))
        if old == new:
            continue
        if max(len(old), len(new)) > _LONGEST_VALUE or variables.HASHED in old + new:
            yield ChangeMessage.HIDDEN_VALUE_CHANGED(name=name)
        else:
            yield ChangeMessage.VALUE_CHANGED(name=name, old=old, new=new)


def unrecorded_edits(run: Run, siblings: Iterable[Run], root: Path) -> list[str]:
    """Return the files that later repeats read, and that are younger than a run of an earlier release.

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


def _needs_todays_clock(run: Run, spec: Spec) -> bool:
    """Tell whether an earlier clock could have misread the run. Synthetic data has no cycles to cut short."""
    built_in = spec.training
    could_stop_mid_epoch = built_in and built_in.seconds and not built_in.is_synthetic
    return run.clock_method < CLOCK_METHOD and bool(run.turns or run.timed or could_stop_mid_epoch)
