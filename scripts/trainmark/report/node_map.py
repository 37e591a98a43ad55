"""Lays out the map of an acceptance: its nodes on a circle, and a line for each link that was tested."""

import math
import re
from typing import NamedTuple

from trainmark.analysis.result import Fleet
from trainmark.schema.nodes import Finding, Verdict

# With more nodes their labels would touch, and the lines between neighbours would be too short to see.
_MOST_ON_THE_CIRCLE = 16
_RADIUS, _LABEL_RADIUS = 88, 102
_LONGEST_LABEL = 12
_WORST_FIRST = (Verdict.BAD, Verdict.UNKNOWN, Verdict.OK)


class Point(NamedTuple):
    x: float
    y: float


class Spot(NamedTuple):
    center: Point
    label: Point
    # SVG's `text-anchor`, by which a label leads away from the circle.
    anchor: str
    text: str


class NodeMap(NamedTuple):
    spots: dict[str, Spot]
    # The worst come last, so that no other line covers them.
    links: list[Finding]


def circle(fleet: Fleet) -> NodeMap:
    """Place all hosts. Of a large fleet, place those of the links that did not pass, as far as they fit."""
    names, links = list(fleet.verdicts), worst_links_first(fleet)
    if len(names) > _MOST_ON_THE_CIRCLE:
        failed = [link for link in links if link.verdict is not Verdict.OK]
        names = list(dict.fromkeys(name for link in failed for name in link.hosts))[:_MOST_ON_THE_CIRCLE]
    short = short_names(fleet)
    spots = {name: _spot((index + 0.5) / len(names), short[name]) for index, name in enumerate(names)}
    return NodeMap(spots, [link for link in reversed(links) if spots.keys() >= set(link.hosts)])


def _spot(share_of_a_turn: float, name: str) -> Spot:
    x, y = math.sin(math.tau * share_of_a_turn), -math.cos(math.tau * share_of_a_turn)
    center, label = (Point(round(x * each, 1), round(y * each, 1)) for each in (_RADIUS, _LABEL_RADIUS))
    if is_at_the_bottom := abs(x) < 0.01:
        label = Point(0, label.y + 10)  # below the labels of its neighbours
    return Spot(center, label, "middle" if is_at_the_bottom else "start" if x > 0 else "end", _label(name))


def _label(name: str) -> str:
    """Keep the end of a long name, since that is where the nodes of a cluster differ."""
    if len(name) <= _LONGEST_LABEL:
        return name
    return "…" + re.sub(r"^[a-z]{0,3}-", "", name[1 - _LONGEST_LABEL :])


def short_names(fleet: Fleet) -> dict[str, str]:
    """Leave out the hosts' domains, if that leaves them distinct."""
    short = {name: name.partition(".")[0] for name in fleet.verdicts}
    is_clear = len(set(short.values())) == len(short) and not any(map(str.isdecimal, short.values()))
    return short if is_clear else {name: name for name in short}


def worst_hosts_first(fleet: Fleet) -> list[str]:
    return [name for verdict in _WORST_FIRST for name in fleet.named(verdict)]


def worst_links_first(fleet: Fleet) -> list[Finding]:
    return sorted(fleet.acceptance.links, key=lambda link: _WORST_FIRST.index(link.verdict))
