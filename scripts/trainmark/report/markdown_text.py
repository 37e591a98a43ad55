"""Keeps a user's text from being read as Markdown."""

import re

from trainmark.system.printable import printable

# No escape keeps GitHub from notifying the user @name, and a doubled backslash is misread in a terminal.
# As code, such a word stays as it was typed in both places.
_WORD_AS_CODE = r"(?<![^ ])(?=[^ ]*[@\\])(?P<word>[^ `|]+?)(?=[,.:;]?(?: |$))"
_SPECIAL_CHARACTER = r"[\\`*|<$&~#@]|(?<!-)>|^[-+](?!\d)|^=|\](?=\()|(?<![A-Za-z0-9])_"
_MARKUP = re.compile(f"{_WORD_AS_CODE}|{_SPECIAL_CHARACTER}")


def escape(text: str) -> str:
    """Put a text on one line, and escape it so that Markdown shows each character as it is."""
    line = " ".join(printable(text.replace("\r\n", "\n")).split())
    return _MARKUP.sub(lambda found: f"`{found[0]}`" if found["word"] else f"\\{found[0]}", line)
