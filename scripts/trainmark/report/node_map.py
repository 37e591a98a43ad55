"""Lays out the map of an acceptance: its nodes on a circle, and a line for each link that was tested."""

import math
from typing import NamedTuple

from trainmark.analysis.result import Fleet
from trainmark.schema.nodes import Finding, Verdict

_MOST_ON_THE_CIRCLE = 24
_RADIUS, _LABEL_RADIUS = 110, 124
_WORST_FIRST = (Verdict.BAD, Verdict.UNKNOWN, Verdict.OK)


class Point(NamedTuple):
    x: float
    y: float


class Spot(NamedTuple):
    center: Point
    label: Point
    # SVG's `text-anchor`, by which a label leads away from the circle.
    anchor: str


class NodeMap(NamedTuple):
    spots: dict[str, Spot]
    links: list[Finding]


def circle(fleet: Fleet) -> NodeMap:
    """Place all hosts. Of a large fleet, place those of the links that did not pass, as far as they fit."""
    names, links = list(fleet.verdicts), fleet.acceptance.links
    if len(names) > _MOST_ON_THE_CIRCLE:
        failed = [link for link in worst_links_first(fleet) if link.verdict is not Verdict.OK]
        names = list(dict.fromkeys(name for link in failed for name in link.hosts))[:_MOST_ON_THE_CIRCLE]
    spots = {name: _spot(index / len(names)) for index, name in enumerate(names)}
    return NodeMap(spots, [link for link in links if spots.keys() >= set(link.hosts)])


def _spot(share_of_a_turn: float) -> Spot:
    x, y = math.sin(math.tau * share_of_a_turn), -math.cos(math.tau * share_of_a_turn)
    center, label = (Point(round(x * each, 1), round(y * each, 1)) for each in (_RADIUS, _LABEL_RADIUS))
    return Spot(center, label, "middle" if abs(x) < 0.01 else "start" if x > 0 else "end")


def worst_hosts_first(fleet: Fleet) -> list[str]:
    return [name for verdict in _WORST_FIRST for name in fleet.named(verdict)]


def worst_links_first(fleet: Fleet) -> list[Finding]:
    return sorted(fleet.acceptance.links, key=lambda link: _WORST_FIRST.index(link.verdict))
