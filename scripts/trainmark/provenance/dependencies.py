"""What a cell may depend on today: the files that its text names, and the packages of its interpreters."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trainmark.provenance.files import is_system_program, users_files
from trainmark.provenance.reader.cell import read_cell
from trainmark.schema.launchers import launcher_of
from trainmark.schema.spec import Spec
from trainmark.system import probe
from trainmark.system.images.sharing import HOSTS_OWN
from trainmark.system.inputs import InputHasher
from trainmark.system.interpreter import Interpreter


@dataclass(frozen=True)
class Dependencies:
    # The user's files that it names outside its inputs, and those of them that shell lines name.
    files: set[str]
    shell_files: set[str]
    # The files to which shell lines send their output.
    shell_outputs: set[str]
    shell_variables: set[str]
    # These three describe the interpreters that it names.
    packages: dict[str, str]
    library_folders: list[Path]
    pythons: set[str]
    starts_python: bool
    # It may start a Python that our hook does not reach.
    may_miss_hook: bool


def find_dependencies(
    spec: Spec, hasher: InputHasher, inherited: Mapping[str, str] = os.environ
) -> Dependencies:
    settings, own = spec.settings, Interpreter.of(spec.settings)
    if own.image:
        inherited = {name: value for name, value in inherited.items() if name not in HOSTS_OWN}
    reader = read_cell(settings, inherited)
    interpreters = {
        Interpreter(python)
        for python in reader.interpreters - {own.executable}
        # In a container, and on a cluster's node, that path may be another interpreter than it is here.
        if not own.may_have_other_files and not (settings.cluster and is_system_program(Path(python)))
    }
    # Without a command, the process is our own worker, which starts the hook by itself.
    has_command = bool(settings.shell_command)
    is_started_by_us = not has_command or launcher_of(settings).runs_script
    if is_started_by_us or own.python or own.executable in reader.interpreters:
        interpreters.add(own)
    reader.follow_imports(sorted({folder for each in interpreters for folder in each.editable_folders}))
    listings = [each.packages for each in interpreters]
    if interpreters:
        listings.append(probe.packages(map(str, reader.python_path)))
    return Dependencies(
        files=users_files(reader.files, spec, hasher),
        shell_files=users_files(reader.shell_files, spec, hasher),
        shell_outputs=users_files(reader.shell_outputs, spec, hasher),
        shell_variables=reader.shell_variables,
        packages=_merge_versions(listings),
        library_folders=sorted({folder for each in interpreters for folder in each.library_folders}),
        pythons={version for each in interpreters if (version := each.versions().get("python"))},
        starts_python=is_started_by_us or bool(reader.interpreters),
        may_miss_hook=own.may_have_other_files or (reader.drops_python_path and has_command),
    )


def _merge_versions(listings: list[dict[str, str]]) -> dict[str, str]:
    names = sorted({name for listing in listings for name in listing})
    return {name: " and ".join(sorted({each[name] for each in listings if name in each})) for name in names}
