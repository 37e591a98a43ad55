"""A cell's id: a readable label, and a hash of all that determines its measurement."""

import re
from pathlib import PurePath

from trainmark.common import horovod, software
from trainmark.common.files import digest
from trainmark.plan.settings import Settings, used_placeholders
from trainmark.train import catalog

_LABEL_LENGTH = 60
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash|pl|lua|jl|R)\b")


def cell_id(settings: Settings, inputs: dict[str, str], versions: dict[str, str]) -> str:
    return f"{_label(settings)}-{digest([settings, inputs, versions, revision(settings)])[:12]}"


def revision(settings: Settings) -> int | None:
    return None if "command" in settings else catalog.REVISION


def software_versions(settings: Settings) -> dict[str, str]:
    if "command" in settings:
        return software.versions() if "python" in used_placeholders(settings) else {}
    versions = software.versions("tensorflow", "keras")
    if catalog.STRATEGIES[settings["strategy"]].uses_horovod:
        planned = horovod.find()
        versions |= {"horovod": planned.version, "transport": planned.transport(settings["device"])}
    return versions


def scripts_in(command: str) -> list[str]:
    return _SCRIPT.findall(command)


def _label(settings: Settings) -> str:
    if "conformance" in settings:
        words = ["conformance", settings["strategy"]]
    elif "command" in settings:
        program = [*scripts_in(settings["command"]), settings["command"].split()[0]][0]
        params = sorted(settings.get("params", {}).items())
        words = [PurePath(program).stem, *(f"{name}_{value}" for name, value in params)]
    else:
        words = [PurePath(settings[key]).name for key in ("model", "dataset", "mode", "strategy")]
    safe = "-".join(re.sub(r"[^A-Za-z0-9.]+", "_", word).strip("_.") for word in words)
    return f"{safe[:_LABEL_LENGTH].strip('-') or 'command'}-{settings['workers']}{settings['device']}"
