"""Puts values into a shell command as literal text.

A value that the shell could take for code is assigned to a variable, and its placeholder becomes a reference.
Bash never runs what a variable holds, so a mistake in reading the command's quotes cannot execute anything.
"""

import re
import shlex
from collections.abc import Mapping

from trainmark.system.placeholders import PLACEHOLDER, fill_text

_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*(?P<delimiter>(?:"[^"\n\\]*"|'[^'\n]*'|\\.|[^\s"'\\<>;|&()])+)"""
_TOKEN = re.compile(
    rf"{PLACEHOLDER.pattern}|{_HERE_DOCUMENT}|\$\(|\$'|\bcase(?= \S+ in\s)|\besac\b|.", re.DOTALL
)
_BODY = "<<"
# Expands to nothing, and so adds no argument. Unlike a gap, it is valid wherever the shell expects a word.
_NOTHING = "${_empty:+}"
_CLOSERS = {"'": "'", "$'": "'", '"': '"', "`": "`", "(": ")", "$(": ")", "case": "esac"}
# What can open inside each kind of text. Anywhere else, all of the above can.
_OPENERS = {"'": (), "$'": (), '"': ("$(", "`"), _BODY: ("$(", "`")}


def fill_command(template: str, values: Mapping[str, str]) -> str:
    """Fill in the placeholders. Raises ValueError for a value that cannot stand in its place."""
    if all(shlex.quote(value) == value for value in values.values()) and "<<" not in template:
        return fill_text(template, values)
    filler = _Filler(values)
    command = filler.fill(template, "")
    assignments = (f"{variable}={shlex.quote(values[name])}; " for name, variable in filler.variables.items())
    return "".join(assignments) + command


def drops_an_argument(template: str, values: Mapping[str, str]) -> bool:
    """Tell whether an empty value stands outside quotes, in a word that may have no other text."""
    if "" not in values.values():
        return False
    words = re.split(r"[\s;|&()<>`]", fill_command(template, values))
    return any(word.replace(_NOTHING, "")[:1] in ("", "$") for word in words if _NOTHING in word)


class _Filler:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self.variables: dict[str, str] = {}

    def fill(self, text: str, outermost: str) -> str:
        pieces: list[str] = []
        enclosing, position = [outermost], 0
        documents: list[re.Match[str]] = []
        while token := _TOKEN.match(text, position):
            inside, position = enclosing[-1], token.end()
            is_code = inside not in _OPENERS
            if token["delimiter"] and not (is_code and _body(text, position, token)):
                position = token.start() + 1  # a shift, or mere text
            elif token["delimiter"]:
                documents.append(token)
            elif token[0] == "\\" and inside != "'":
                position += 0 if PLACEHOLDER.match(text, position) else 1
            elif token[0] == "#" and is_code and text[: token.start()][-1:] in " \t\n":
                position = (text + "\n").index("\n", position)
            elif token[0] == _CLOSERS.get(inside):
                enclosing.pop()
            elif token[0] in _OPENERS.get(inside, _CLOSERS):
                enclosing.append(token[0])
            pieces.append(
                self._literal(token[1], enclosing, pieces[-1:] == ["\\"])
                if token[1] in self._values
                else text[token.start() : position]
            )
            while documents and token[0] == "\n" and is_code:
                body, position = self._here_document(text, position, documents.pop(0), "`" in enclosing)
                pieces.append(body)
        return "".join(pieces)

    def _literal(self, name: str, enclosing: list[str], after_backslash: bool) -> str:
        if shlex.quote(value := self._values[name]) == value:
            return value
        if "[" in value and "((" in "".join(enclosing):
            raise ValueError(
                f"shell arithmetic would run what the brackets of {{{name}}} hold. Give a number"
            )
        if after_backslash and enclosing[-1] != "'":
            raise ValueError(f"a backslash would spoil the value of {{{name}}}. Remove it, or write two")
        if not value and enclosing[-1] not in _OPENERS:
            return _NOTHING
        variable = self.variables.setdefault(name, f"_value{len(self.variables) + 1}")
        if (inside := enclosing[-1]) in ("'", "$'"):
            return f'\'"${variable}"{inside}'
        # One word outside quotes, and the bare text inside them or in a here-document.
        return f'${{{variable}+"${variable}"}}'

    def _here_document(
        self, text: str, start: int, opening: re.Match[str], in_backticks: bool
    ) -> tuple[str, int]:
        """Return a here-document's filled body with its last line, and where they end."""
        if not (found := _body(text, start - 1, opening)):
            return "", start
        body, last_line = found.groups()
        if _delimiter(opening) == opening["delimiter"]:
            return self.fill(body, _BODY) + last_line, found.end()
        # The shell expands nothing here, so the value itself stands in the text.
        filled = fill_text(body, self._values)
        would_end = _delimiter(opening) in (line.lstrip("\t") for line in filled.split("\n"))
        if filled != body and (would_end or (in_backticks and re.search(r"[`\\]", filled))):
            raise ValueError(
                f"a value would end the here-document {_delimiter(opening)} early. Pass it through env"
            )
        return filled + last_line, found.end()


def _body(text: str, position: int, opening: re.Match[str]) -> re.Match[str] | None:
    """Match a here-document, from the line after `position` up to the delimiter."""
    pattern = rf"[^\n]*\n(.*?)^(\t*{re.escape(_delimiter(opening))}(?:\n|\Z))"
    return re.compile(pattern, re.DOTALL | re.MULTILINE).match(text, position)


def _delimiter(opening: re.Match[str]) -> str:
    return "".join(shlex.split(opening["delimiter"]))
