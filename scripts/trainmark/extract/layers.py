"""The lines that `profile: layers` prints."""

import re
from pathlib import Path

from trainmark.extract.lines import read_lines
from trainmark.schema.handover import LayerTime

_LAYER = re.compile(
    r"Layer (?P<position>\d+): (?P<layer>.+) \((?P<type>\w+)\), (?P<parameters>\d+) weights, "
    r"forward (?P<forward_time>\S+) ms, backward (?P<backward_time>\S+) ms"
)


def read_layers(log: Path) -> list[LayerTime]:
    matches = (_LAYER.fullmatch(line.text) for line in read_lines(log))
    return [LayerTime.model_validate(match.groupdict()) for match in matches if match]
