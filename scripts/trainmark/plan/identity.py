"""A cell's id: a readable label, and a hash of all that determines its measurement."""

import re
from pathlib import PurePath

from trainmark.plan.settings import Settings, used_placeholders
from trainmark.schema import catalog
from trainmark.schema.files import digest
from trainmark.system import horovod
from trainmark.system.interpreter import Interpreter

_LABEL_LENGTH = 60
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash|pl|lua|jl|R)\b")


def cell_id(settings: Settings, inputs: dict[str, str], versions: dict[str, str]) -> str:
    return f"{_label(settings)}-{digest([settings, inputs, versions, revision(settings)])[:12]}"


def revision(settings: Settings) -> int | None:
    return catalog.REVISION if "model" in settings else None


def software_versions(settings: Settings) -> dict[str, str]:
    interpreter = Interpreter.of(settings)
    if "command" in settings:
        has_python = interpreter.python or "python" in used_placeholders(settings)
        versions = interpreter.versions() if has_python else {}
        # A command that brings its own interpreter brings its own Horovod, too.
        uses_horovod = bool(has_python and "tensorflow" in versions and settings.get("launcher") == "horovod")
    else:
        versions = interpreter.versions("tensorflow", "keras")
        uses_horovod = catalog.STRATEGIES[settings["strategy"]].uses_horovod
    if uses_horovod:
        transport = horovod.planned_transport(settings)
        planned = horovod.find(interpreter, transport, settings["device"])
        versions |= {"horovod": planned.version, "transport": transport}
    return versions


def scripts_in(command: str) -> list[str]:
    return _SCRIPT.findall(command)


def _label(settings: Settings) -> str:
    params = [f"{name}_{value}" for name, value in sorted(settings.get("params", {}).items())]
    if "conformance" in settings:
        words = ["conformance", settings["strategy"]]
    elif "logs" in settings:
        words = ["logs", *params]
    elif "command" in settings:
        program = [*scripts_in(settings["command"]), settings["command"].split()[0]][0]
        words = [settings.get("task") or PurePath(program).stem, *params]
    else:
        words = [PurePath(settings[key]).name for key in ("model", "dataset", "mode", "strategy")]
    safe = "-".join(re.sub(r"[^A-Za-z0-9.]+", "_", word).strip("_.") for word in words)
    where = f"-{settings['workers']}{settings.get('device', 'w')}" if "workers" in settings else ""
    return f"{safe[:_LABEL_LENGTH].strip('-') or 'command'}{where}"
