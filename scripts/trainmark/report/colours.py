"""A colour for each series: the cells that differ only in their workers."""

from collections import Counter

from trainmark.schema.analysis import Section

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#B8A500"]
NEUTRAL = "#7b8794"


def assign_colours(sections: list[Section]) -> None:
    """A series keeps its colour throughout the report. One serves twice only when all are taken."""
    given: dict[str, str] = {}
    for section in sections:
        # With the model, so that the same words about another model get another colour.
        series = {row: f"{row.planned.columns.get('model')} {row.series_label}" for row in section.rows}
        names, chosen = list(dict.fromkeys(series.values())), dict[str, str]()
        for name in sorted(names, key=lambda name: name not in given) if len(names) <= len(PALETTE) else ():
            uses = Counter(given.values())
            free = sorted((c for c in PALETTE if c not in chosen.values()), key=uses.__getitem__)
            chosen[name] = given[name] if given.get(name) in free else free[0]
            given.setdefault(name, chosen[name])
        for row, name in series.items():
            row.colour = chosen.get(name, NEUTRAL)
