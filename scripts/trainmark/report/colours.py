"""Gives a colour to each series, which is the cells that differ only in their workers."""

from collections import Counter
from typing import NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.plan import labels
from trainmark.schema.columns import WORK_COLUMNS

# Okabe and Ito's palette, and four of Paul Tol's. They stay distinct under colour blindness.
PALETTE = [
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7568c9", "#B8A500",
    "#AA4499", "#44AA99", "#a6761d", "#CC6677",
]  # fmt: skip
NEUTRAL, INK, FAILED = "#7b8794", "#1f2933", "#b42318"
# The parts of a bar are told apart by lightness, so that none is taken for a series.
PART_COLOURS = ["#c9ced6", "#57527e", "#9a93c4", "#a83268"]
# With more series than this, each model has a plot of its own, and its series share the others' colours.
MOST_SERIES_TOGETHER = 8


class Look(NamedTuple):
    label: str
    colour: str


Looks = dict[MeasuredCell, Look]


def is_split_by_work(section: Section) -> bool:
    series = {(row.planned.work, row.series_label) for row in section.rows}
    return len(series) > MOST_SERIES_TOGETHER and len({work for work, _ in series}) > 1


def series_looks(sections: list[Section]) -> Looks:
    """Give each series one colour for the whole report. A colour serves twice only when all are taken."""
    given: dict[str, str] = {}
    looks: Looks = {}
    for section in sections:
        series = _series(section)
        names, chosen = list(dict.fromkeys(name for name, _ in series.values())), dict[str, str]()
        for name in sorted(names, key=lambda name: name not in given) if len(names) <= len(PALETTE) else ():
            uses = Counter(given.values())
            free = sorted((c for c in PALETTE if c not in chosen.values()), key=uses.__getitem__)
            chosen[name] = given[name] if given.get(name) in free else free[0]
            given.setdefault(name, chosen[name])
        looks |= {row: Look(label, chosen.get(name, NEUTRAL)) for row, (name, label) in series.items()}
    return looks


def _series(section: Section) -> dict[MeasuredCell, tuple[str, str]]:
    """Return for each cell the key of its colour, and its label in a legend."""
    if is_split_by_work(section):
        variants = labels.series_labels([row.planned for row in section.rows], without=WORK_COLUMNS)
        return {row: (variants[row.id], variants[row.id]) for row in section.rows}
    # With the model, so that the same words about another model get another colour.
    return {r: (f"{r.planned.columns.get('model')} {r.series_label}", r.series_label) for r in section.rows}
