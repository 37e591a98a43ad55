"""The generated files. tests/unit/test_manual.py fails if a committed one differs."""

import json
from pathlib import Path

from manual import commands, environment, keys, messages, metrics
from trainmark.config.json_schema import config_schema

DOCS = Path(__file__).parents[2] / "docs"


def generated_files() -> dict[str, str]:
    """Return the text of each file, by its path under docs/."""
    return {
        "config.schema.json": json.dumps(config_schema(), separators=(",", ":")) + "\n",
        "reference/keys.md": keys.text(),
        "reference/commands.md": commands.text(),
        "reference/metrics.md": metrics.text(),
        "reference/environment.md": environment.text(),
        "reference/messages.md": messages.text(),
    }
