"""Reads all plain numbers of a block in one search, many times faster than line by line.

It declines whatever is not plain, and so never has to decide anything.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import NamedTuple

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?|.", re.DOTALL)
# Flags, comments, references to groups, anchors to the whole text, and characters given by their code.
_DECLINED = re.compile(r"\(\?[aiLmsux#(-]|\(\?P=|\\[0-9AZzxuUN]")
# Each captures what would make the group a mere part of a number, and changes nothing about the match.
_BEFORE = r"(?:(?<=([\w.,)\]'+\-\u2212\u00a0\u202f]))|)"
_AFTER = r"(?=(\d|[.,_'\u00a0\u202f]\d|\.?[eE][-+]?\d)|)"
_GROUPED = re.compile(r"^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$", re.MULTILINE)
_NOT_PLAIN = re.compile(r"[^0-9.eE+\-\n]")
_NOT_FINITE = [re.compile(r"nan(?![a-z])"), re.compile(r"inf(?:inity)?(?![a-z])")]


class Columns(NamedTuple):
    """An entry for each match."""

    # For each of the groups that hold numbers.
    numbers: list[list[float]]
    steps: Sequence[str]


@dataclass(frozen=True)
class Search:
    pattern: re.Pattern[str]
    # The places of its groups among them all. Each number has a group before it, and one after it.
    numbers: tuple[int, ...]
    step: int | None

    def columns(self, text: str) -> Columns | None:
        """None unless all numbers are plain."""
        found = self.pattern.findall(text)
        # zip(*found) would make an iterator for each match, and so keep the garbage collector busy.
        groups = [list(map(itemgetter(place), found)) for place in range(self.pattern.groups)]
        numbers = []
        for place in self.numbers:
            if any(groups[place - 1]) or any(groups[place + 1]) or (values := _plain(groups[place])) is None:
                return None
            numbers.append(values)
        return Columns(numbers, () if self.step is None else groups[self.step])


@cache
def search(pattern: str, numbers: tuple[int, ...], step: int | None = None) -> Search | None:
    """The pattern for many lines at once. Its groups are given by their numbers."""
    if not finder(pattern) or 0 in numbers:
        return None
    parts, opened, count = [], [], 0
    places: dict[int, int] = {}
    for token in _TOKEN.findall(pattern):
        if token == "(?":
            opened.append(False)
        elif token.startswith("("):
            if any(opened):  # a group inside a number
                return None
            opened.append(is_number := len(places) + 1 in numbers)
            places[len(places) + 1] = count + is_number
            count += 3 if is_number else 1
            token = f"(?:{_BEFORE}(" if is_number else token
        elif token == ")" and opened.pop():
            token = f"){_AFTER})"
        parts.append(_within_a_line(token))
    if not (compiled := _compiled(parts)):
        return None
    return Search(compiled, tuple(places[group] for group in numbers), places[step] if step else None)


@cache
def finder(pattern: str) -> re.Pattern[str] | None:
    """Finds something in a block if, and only if, the pattern does in one of its lines."""
    return None if _DECLINED.search(pattern) else _compiled(map(_within_a_line, _TOKEN.findall(pattern)))


def _within_a_line(token: str) -> str:
    return f"(?:(?!\\n){token})" if token[0] in "\\[\n" and re.fullmatch(token, "\n") else token


def _compiled(parts: Iterable[str]) -> re.Pattern[str] | None:
    try:
        return re.compile("".join(parts), re.MULTILINE)
    except re.error:
        return None


def may_hide_not_finite(text: str) -> bool:
    lowered = text.lower()
    return any(word.search(lowered) for word in _NOT_FINITE)


def _plain(captured: Sequence[str]) -> list[float] | None:
    text = "\n".join(captured)
    if "," in text and "," not in _GROUPED.sub("", text):
        text = text.replace(",", "")
        captured = text.split("\n")
    if _NOT_PLAIN.search(text):
        return None
    try:
        values = list(map(float, captured))
    except ValueError:
        return None
    return values if math.isfinite(sum(values)) else None
