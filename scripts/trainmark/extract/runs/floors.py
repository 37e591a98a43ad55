"""Looks up the least that a sound card reaches in the probes. An unknown one has no floor."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from trainmark.extract.runs.peaks import peaks_of

# No probe has run on these cards, so a floor lies far below its figure. It is there for a fleet that is slow
# throughout. Peers find the smaller faults.
_SHARES = {"matmul_rate": 0.6, "memory_bandwidth": 0.6, "allreduce_bus_bandwidth": 0.7}
# Where only the peak on paper is known. A card with a small power budget stays far below that.
_SHARE_OF_PEAK = 0.25
_GPUS_OF_ALLREDUCE = 8


class Expected(NamedTuple):
    # What is published for the card.
    figure: float
    # A node below this is bad.
    floor: float


def expected_figures(gpu: str, gpus: int) -> dict[str, Expected]:
    """Return, by metric, what is expected of a node with `gpus` cards of exactly this name."""
    found, peaks = {}, peaks_of(gpu)
    if peak := peaks.get("bfloat16") or peaks.get("float16"):
        found["matmul_rate"] = Expected(peak, _SHARE_OF_PEAK * peak)
    card = _cards().get(gpu, {})
    found |= {
        name: Expected(card[name], share * card[name]) for name, share in _SHARES.items() if name in card
    }
    if gpus != _GPUS_OF_ALLREDUCE:
        found.pop("allreduce_bus_bandwidth", None)
    return found


@cache
def _cards() -> dict[str, dict[str, Any]]:
    cards = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["cards"]
    return {name: card for card in cards for name in card["names"]}
