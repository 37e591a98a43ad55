"""Writes the generated parts of the manual: `python -m trainmark.config.manual docs`."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from trainmark.config.json_schema import config_schema
from trainmark.config.keys import Config
from trainmark.config.settings import SETTINGS, Setting
from trainmark.config.validation import OVERRIDABLE

_HEADER = ["Key", "Default", "Meaning"]
_GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated_files(docs: Path) -> dict[Path, str]:
    """Return the text that each generated file, and each page with a generated table, should have."""
    files = {docs / "config.schema.json": json.dumps(config_schema(), separators=(",", ":")) + "\n"}
    for page in sorted(docs.glob("*.md")):
        if _GENERATED.search(text := page.read_text()):
            text = _GENERATED.sub(lambda found: f"{found[1]}\n{_table(found[2])}\n{found[3]}", text)
            files[page] = text.replace(f"]({page.name}#", "](#")
    return files


def _table(subject: str) -> str:
    """Return the table that a marker names: `top level`, `axes`, `no axes`, or a kind of benchmark."""
    if subject == "top level":
        rows = [
            [f"`{name}`", _shown(key.default) if name in OVERRIDABLE else "", key.description or ""]
            for name, key in Config.model_fields.items()
        ]
        return _markdown(_HEADER, rows)
    settings = [each for each in SETTINGS.values() if _subject_of(each) == subject]
    header, rows = (
        _HEADER,
        [
            [f"`{each.name}`", each.shown_default or _shown(each.unset or each.default), each.doc]
            for each in settings
        ],
    )
    if not all(each.axis for each in settings):  # an axis is always part of the identity
        header = [*header, "Part of the cell's identity"]
        rows = [[*row, "yes" if each.identity else "no"] for row, each in zip(rows, settings, strict=True)]
    return _markdown(header, rows)


def _subject_of(setting: Setting) -> str:
    if len(kinds := setting.kinds) == 1:
        return min(kinds)
    return "axes" if setting.axis else "no axes"


def _shown(default: object) -> str:
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, str) and default:
        return f"`{default}`"
    return f"{default:g}" if isinstance(default, int | float) and default else ""


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


if __name__ == "__main__":
    for path, content in generated_files(Path(sys.argv[1])).items():
        path.write_text(content)
