"""The {name} placeholders of a command."""

import re
from collections.abc import Mapping
from typing import Any

FROM_SETTINGS = ("workers", "nodes", "workers_per_node", "batch_size", "seed")
FROM_RUNNER = ("repeat", "run_dir", "python", "node_rank", "master_addr", "master_port")

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")


def names_in(*templates: str) -> set[str]:
    return {name for template in templates for name in PLACEHOLDER.findall(template)}


def fillable(settings: Mapping[str, Any]) -> list[str]:
    return [*FROM_SETTINGS, *FROM_RUNNER, *settings.get("params", {})] if "command" in settings else []


def setting_values(settings: Mapping[str, Any], repeat: int) -> dict[str, str]:
    values = {name: settings[name] for name in FROM_SETTINGS if name in settings}
    values |= {"nodes": (nodes := settings.get("nodes", 1)), "workers_per_node": settings["workers"] // nodes}
    values |= {"seed": settings["seed"] + repeat}
    return {name: str(value) for name, value in (values | settings.get("params", {})).items()}


def fill_text(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
