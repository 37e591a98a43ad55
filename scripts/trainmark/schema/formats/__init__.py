"""Log formats. Each but our own is a data file in this folder."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from trainmark.schema import log_lines
from trainmark.schema.metric import Metric

BUILT_IN = "trainmark"
_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Format:
    # A pattern that only logs of this format have.
    detect: str
    metrics: dict[str, Metric]
    require: list[str] = field(default_factory=list)


def format_names() -> list[str]:
    return sorted([BUILT_IN, *(path.stem for path in _FOLDER.glob("*.toml"))])


@cache
def load_format(name: str) -> Format:
    if name == BUILT_IN:
        return Format(log_lines.FINAL_WEIGHTS.pattern("fingerprint"), log_lines.METRICS)
    keys = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    metrics = {metric: Metric(**each) for metric, each in keys.pop("metrics").items()}
    return Format(metrics=metrics, **keys)
