"""A colour for each series: the cells that differ only in their workers."""

from collections import Counter

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#B8A500"]
NEUTRAL = "#7b8794"


class Colours:
    """A series keeps its colour throughout the report. One serves twice only when all are taken."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}

    def for_benchmark(self, series: list[str]) -> dict[str, str]:
        names = list(dict.fromkeys(series))
        if len(names) > len(PALETTE):
            return dict.fromkeys(names, NEUTRAL)
        chosen: dict[str, str] = {}
        for name in sorted(names, key=lambda name: name not in self._given):
            uses = Counter(self._given.values())
            free = sorted((c for c in PALETTE if c not in chosen.values()), key=uses.__getitem__)
            chosen[name] = self._given[name] if self._given.get(name) in free else free[0]
            self._given.setdefault(name, chosen[name])
        return chosen
