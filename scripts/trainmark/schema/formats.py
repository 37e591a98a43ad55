"""Log formats. Each is a data file in extract/formats/."""

from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel

from trainmark.schema.handover import Entry
from trainmark.schema.metric import Metric

BUILT_IN = "trainmark"
_FOLDER = Path(__file__).parents[1] / "extract" / "formats"


class Format(BaseModel, extra="forbid"):
    # A pattern that only logs of this format have.
    detect: str
    metrics: dict[str, Metric]
    require: list[str] = []


def format_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


@cache
def load_format(name: str) -> Format:
    return Format.model_validate(yaml.safe_load((_FOLDER / f"{name}.yaml").read_text(encoding="utf-8")))


def all_metrics(entry: Entry) -> dict[str, Metric]:
    return load_format(BUILT_IN).metrics | entry.metrics if entry.spec.is_training else entry.metrics
