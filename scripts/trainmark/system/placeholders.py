"""The {name} placeholders of a command."""

import re
from collections.abc import Mapping

from trainmark.schema.settings import CommandSettings, Settings

FROM_SETTINGS = ("workers", "nodes", "workers_per_node", "batch_size", "seed")
FROM_RUNNER = ("repeat", "run_dir", "python", "node_rank", "master_addr", "master_port")

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")


def names_in(*templates: str) -> set[str]:
    return {name for template in templates for name in PLACEHOLDER.findall(template)}


def used_by(settings: Settings) -> set[str]:
    return (
        names_in(settings.command, *settings.env.values()) if isinstance(settings, CommandSettings) else set()
    )


def fillable(settings: Settings) -> list[str]:
    return [*FROM_SETTINGS, *FROM_RUNNER, *settings.params] if isinstance(settings, CommandSettings) else []


def setting_values(settings: Settings, repeat: int) -> dict[str, str]:
    values = {name: str(value) for name in FROM_SETTINGS if (value := getattr(settings, name))}
    return values | {"seed": str(settings.seed + repeat)} | settings.params


def fill_text(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
