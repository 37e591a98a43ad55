"""Reads all plain numbers of a block in one search, many times faster than line by line.

It declines whatever is not plain, and so never has to decide anything.
"""

import math
import re
from collections.abc import Sequence

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?|.", re.DOTALL)
# Flags, comments, references to groups, anchors to the whole text, and characters given by their code.
_DECLINED = re.compile(r"\(\?[aiLmsux#(-]|\(\?P=|\\[0-9AZzxuUN]")
# Each captures what would make the group a mere part of a number, and changes nothing about the match.
_BEFORE = r"(?:(?<=([\w.,)\]'+\-\u2212\u00a0\u202f]))|)"
_AFTER = r"(?=(\d|[.,_'\u00a0\u202f]\d|\.?[eE][-+]?\d)|)"
_NOT_PLAIN = re.compile(r"[^0-9.eE+\-\n]")
_NOT_FINITE = [re.compile(r"nan(?![a-z])"), re.compile(r"inf(?:inity)?(?![a-z])")]


def for_blocks(pattern: str) -> re.Pattern[str] | None:
    """The pattern for many lines at once, with the groups: before, value, after."""
    if _DECLINED.search(pattern) or re.compile(pattern).groups != 1:
        return None
    parts, is_value = [], []
    for token in _TOKEN.findall(pattern):
        if token.startswith("("):
            is_value.append(token != "(?")
            parts.append(f"(?:{_BEFORE}(" if is_value[-1] else token)
        elif token == ")":
            parts.append(f"){_AFTER})" if is_value.pop() else token)
        elif token[0] in "\\[\n" and re.fullmatch(token, "\n"):
            parts.append(f"(?:(?!\\n){token})")
        else:
            parts.append(token)
    try:
        return re.compile("".join(parts), re.MULTILINE)
    except re.error:
        return None


def may_hide_not_finite(text: str) -> bool:
    lowered = text.lower()
    return any(word.search(lowered) for word in _NOT_FINITE)


def plain_numbers(pattern: re.Pattern[str], text: str) -> Sequence[float] | None:
    if not (found := pattern.findall(text)):
        return ()
    before, captured, after = ([match[group] for match in found] for group in range(3))
    if any(before) or any(after) or _NOT_PLAIN.search("\n".join(captured)):
        return None
    try:
        values = list(map(float, captured))
    except ValueError:
        return None
    return values if math.isfinite(sum(values)) else None
