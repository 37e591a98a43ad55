"""The {name} placeholders of a command."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

FROM_SETTINGS = ("workers", "nodes", "workers_per_node", "batch_size", "seed")
FROM_RUNNER = ("repeat", "run_dir", "python", "node_rank", "master_addr", "master_port")

_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\$\(|.", re.DOTALL)


def names_in(*templates: str) -> set[str]:
    return {name for template in templates for name in _PLACEHOLDER.findall(template)}


def setting_values(settings: Mapping[str, Any], repeat: int) -> dict[str, str]:
    values = {name: settings[name] for name in FROM_SETTINGS if name in settings}
    values |= {"nodes": (nodes := settings.get("nodes", 1)), "workers_per_node": settings["workers"] // nodes}
    values |= {"seed": settings["seed"] + repeat}
    return {name: str(value) for name, value in (values | settings.get("params", {})).items()}


def fill_text(template: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def fill_command(template: str, values: Mapping[str, str]) -> str:
    """Each value reaches the program as literal text, also where its placeholder stands inside quotes."""
    pieces = []
    enclosing = [""]  # the open quotes and brackets, innermost last
    escaped = comment = False
    for token in _SHELL_TOKEN.finditer(template):
        text, inside = token[0], enclosing[-1]
        if comment:
            comment = text != "\n"
        elif token[1] in values:
            quote = inside.strip("(")
            value = values[token[1]]
            text = value if shlex.quote(value) == value else quote + shlex.quote(value) + quote
        elif escaped:
            pass
        elif text == inside.replace("(", ")"):
            enclosing.pop()
        elif inside in ("", "("):
            comment = text == "#" and template[: token.start()][-1:] in " \t\n"
            if text in ("'", '"', "(", "$("):
                enclosing.append(text[-1])
        elif inside == '"' and text == "$(":
            enclosing.append("(")
        escaped = token[0] == "\\" and inside != "'" and not escaped
        pieces.append(text)
    return "".join(pieces)
