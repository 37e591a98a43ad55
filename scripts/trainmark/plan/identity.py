"""A cell's id: a readable label, and a hash of all that determines its measurement."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainmark import horovod
from trainmark.schema import catalog
from trainmark.schema.settings import CommandSettings, Settings, TrainingSettings, to_stored
from trainmark.schema.spec import Spec
from trainmark.store.cell_label import HASH_LENGTH, label_of, scripts_in
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.interpreter import Interpreter
from trainmark.system.secrets import secret_env
from trainmark.system.shell import drops_an_argument

# Commands that bring our training loop, or our Horovod, into a benchmark of the user's own.
_SYNTHETIC, _HOROVODRUN = re.compile(r"\btrainmark\s+synthetic\b"), re.compile(r"\bhorovodrun\b")


def make_spec(settings: Settings, inputs: dict[str, str]) -> Spec:
    shell = _shell_texts(settings)
    versions, revision = _software_versions(settings, any(map(_HOROVODRUN.search, shell))), None
    if isinstance(settings, TrainingSettings) or any(map(_SYNTHETIC.search, shell)):
        framework = settings.framework if isinstance(settings, TrainingSettings) else catalog.TENSORFLOW
        revision = catalog.LOOP_REVISION + catalog.BACKEND_REVISIONS[framework]
    if isinstance(settings, CommandSettings) and drops_an_argument(settings.command, settings.params):
        revision = (revision or 0) + 1  # earlier releases passed an empty argument there
    cell = cell_id(settings, [to_stored(settings), inputs, versions, revision])
    env = secret_env.hide_more(settings.env, placeholders.fillable(settings))
    return Spec(cell, replace(settings, env=env), inputs, versions, revision)


def cell_id(settings: Settings, identity: list[object]) -> str:
    return f"{label_of(settings)}-{digest(identity)[:HASH_LENGTH]}"


def _software_versions(settings: Settings, calls_horovodrun: bool) -> dict[str, str]:
    interpreter = Interpreter.of(settings)
    if isinstance(settings, TrainingSettings):
        versions = interpreter.versions(*settings.framework_facts.packages)
        uses_horovod = settings.strategy_facts.uses_horovod
    else:
        launcher = settings.launcher if isinstance(settings, CommandSettings) else ""
        has_python = (
            interpreter.python or "python" in placeholders.used_by(settings) or launcher == "torchrun"
        )
        versions = interpreter.versions() if has_python else {}
        # A command that brings its own interpreter brings its own Horovod, too.
        uses_horovod = launcher == "horovod" and "tensorflow" in versions
    if uses_horovod:
        transport = horovod.planned_transport(settings)
        planned = horovod.find(settings, transport)
        versions |= {"horovod": planned.version, "transport": transport}
        if transport == "nccl" and "gloo" not in planned.transports:
            versions["controller"] = "mpi"
    elif calls_horovodrun and "horovod" not in versions and (found := horovod.find()).folder:
        versions |= {"horovod": found.version}
    return versions


def _shell_texts(settings: Settings) -> list[str]:
    """The command, and the shell scripts that it names."""
    if not isinstance(settings, CommandSettings):
        return []
    texts = [command := placeholders.fill_text(settings.command, settings.params)]
    for script in scripts_in(command):
        if script.endswith((".sh", ".bash")):
            with suppress(OSError):
                texts.append(Path(script).read_text(errors="replace"))
    return texts
