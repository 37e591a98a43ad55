"""What a cell may depend on, as far as reading its command and code tells. Runs none of it."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from trainmark.provenance.files import users_files
from trainmark.provenance.reached_code import Reach, is_system_file
from trainmark.schema.spec import Spec
from trainmark.system import placeholders, probe
from trainmark.system.inputs import InputHasher
from trainmark.system.interpreter import Interpreter, first_imports


@dataclass(frozen=True)
class Dependencies:
    # The user's files that it reaches outside its inputs, and those of them that shell lines name.
    files: set[str]
    shell_files: set[str]
    # The files to which shell lines send their output.
    shell_outputs: set[str]
    shell_variables: set[str]
    # Of the interpreters that it names.
    packages: dict[str, str]
    library_folders: list[Path]
    pythons: set[str]
    names_python: bool
    # Whether it may start a Python that our hook does not reach.
    evades_hook: bool


def find_dependencies(spec: Spec, hasher: InputHasher) -> Dependencies:
    settings, interpreter = spec.settings, Interpreter.of(spec.settings)
    reach = _reach(spec, interpreter)
    interpreters = {
        Interpreter(python)
        for python in reach.interpreters - {interpreter.executable}
        # Behind a prefix, and on a cluster's node, that path may be another interpreter than it is here.
        if not interpreter.prefix and not (settings.cluster and is_system_file(Path(python)))
    }
    is_started_by_us = spec.training or (spec.command and spec.command.launcher == "torchrun")
    if is_started_by_us or interpreter.python or interpreter.executable in reach.interpreters:
        interpreters.add(interpreter)
    reach.follow_imports(sorted({folder for each in interpreters for folder in each.editable_folders}))
    listings = [each.packages for each in interpreters]
    if interpreters:
        listings.append(probe.packages(map(str, reach.python_path)))
    return Dependencies(
        files=users_files(reach.files, spec, hasher),
        shell_files=users_files(reach.shell_files, spec, hasher),
        shell_outputs=users_files(reach.shell_outputs, spec, hasher),
        shell_variables=reach.variables,
        packages=_merged(listings),
        library_folders=sorted({folder for each in interpreters for folder in each.library_folders}),
        pythons={version for each in interpreters if (version := each.versions().get("python"))},
        names_python=bool(is_started_by_us or reach.interpreters),
        # A prefix may lead into a container, whose files are not those that we see.
        evades_hook=bool(interpreter.prefix) or (reach.resets_python_path and not spec.training),
    )


def _reach(spec: Spec, interpreter: Interpreter) -> Reach:
    settings = spec.settings
    values = placeholders.setting_values(settings, repeat=1) | {"python": interpreter.executable}
    del values["seed"]  # like {repeat}, it names another file in each run
    own = {name: placeholders.fill_text(text, values) for name, text in settings.env.items()}
    reach = Reach(os.environ | interpreter.activation(os.environ) | own | first_imports(os.environ | own))
    template = spec.command.command if spec.command else ""
    command = placeholders.fill_text(template, values)
    reach.shell("\n".join([*settings.setup, interpreter.prefix, command]))
    for name in sorted(placeholders.names_in(template) & values.keys()):
        reach.shell(shlex.quote(values[name]))  # one word to the program, also if it has spaces
    for file in spec.training.user_files if spec.training else ():
        reach.python(Path(file).expanduser())
    return reach


def _merged(listings: list[dict[str, str]]) -> dict[str, str]:
    names = sorted({name for listing in listings for name in listing})
    return {name: " and ".join(sorted({each[name] for each in listings if name in each})) for name in names}
