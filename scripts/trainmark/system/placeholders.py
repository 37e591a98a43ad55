"""The {name} placeholders of a command."""

import re
from collections.abc import Mapping

from trainmark.schema.settings import Settings

FROM_SETTINGS = ("workers", "nodes", "workers_per_node", "batch_size", "seed")
FROM_RUNNER = ("repeat", "run_dir", "python", "node_rank", "master_addr", "master_port")

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")


def names_in(*templates: str) -> set[str]:
    return {name for template in templates for name in PLACEHOLDER.findall(template)}


def used_by(settings: Settings) -> set[str]:
    """Return the names of the placeholders in a cell's command and its variables."""
    names = names_in(settings.shell_command, *settings.env.values()) if settings.shell_command else set()
    return names & settings.params.keys() if settings.shell_folder else names


def fillable(settings: Settings) -> list[str]:
    """Return the names of the placeholders that have a value in this cell."""
    ours = () if settings.shell_folder else (*FROM_SETTINGS, *FROM_RUNNER)
    return [*ours, *settings.params] if settings.shell_command else []


def setting_values(settings: Settings, repeat: int) -> dict[str, str]:
    values = {name: str(value) for name in FROM_SETTINGS if (value := getattr(settings, name))}
    return values | {"seed": str(settings.seed + repeat)} | settings.params


def fill_text(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
