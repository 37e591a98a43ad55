"""Log formats: each data file here holds a `metrics` mapping."""

from functools import cache
from importlib import resources

import yaml

from trainmark.common.metric import Metric

BUILT_IN = "trainmark"


@cache
def load_format(name: str) -> dict[str, Metric]:
    definitions = yaml.safe_load((resources.files(__name__) / f"{name}.yaml").read_text())
    return {metric: Metric.model_validate(definition) for metric, definition in definitions.items()}
