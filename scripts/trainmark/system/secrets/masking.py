"""Finds secrets in free text, and masks them before the text enters a report."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache

from trainmark.system.file_contents import digest
from trainmark.system.placeholders import PLACEHOLDER

_PASSWORD = r"passw(or)?d|passphrase|_pwd|^pw"
_SECRET = rf"{_PASSWORD}|secret|credentials?|(api|access|private|secret|license)_?key|authorization|^auth"
_CERTAIN_NAME = re.compile(rf"({_SECRET}|(^|hf_|hub_|api_|auth_|access_)token)$")
# Such as `fusion_pass` or `token_type`. These need capitals, or a value that looks random.
_POSSIBLE_LAST_WORD = re.compile(r"(token|_pat|_pass)$")
# Such as PASSWORD_DB, or a variable for Terraform. These are secrets unless their value has a placeholder.
_LIKELY_VARIABLE = re.compile(r"(^|_)(PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIALS?)_|^PASS$|_AUTH$|^TF_VAR_")
_POSSIBLE_NAME = re.compile(rf"({_SECRET}|token|(^|_)(auth|key|pass|pat|sig|signature))(_|$)")
_POINTING_NAME = re.compile(r"_(file|path|dir|name|id)$")
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![a-z]+([_-][a-z]*\d{,2})+$)[^\s{}]{10,}")
_SMALL_NUMBER = re.compile(r"[-\d.]{,6}")
# Also what only refers to a secret: a variable, a placeholder, a pattern's group, or an earlier mask.
_HARMLESS_VALUE = re.compile(
    r"[-\d.]{0,3}|true|false|none|null|\$[{(\w].*|\{[\w-]+\}|\((\\|\.|\[).*|<(secret|hashed).*"
    r"|--?[a-z][a-z_-]*|<\w+_\w+>|\*+",
    re.IGNORECASE,
)

_VALUE = r"""(?:(?:Bearer|Basic|token) +)?(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';&|]*[^\s"';&|,]))"""
# Looks ahead, so that a harmless pair does not swallow a secret one, as in `--env=HF_TOKEN=...`.
_NAMED_VALUE = re.compile(
    rf"""(?<![\w-])(?=(?:(--?\w[\w-]*)(?: |\\\n)+|([\w-]+)["']?(?: ?= ?|: ?)){_VALUE})"""
)
_KNOWN_SHAPE = re.compile(
    r"://[^/\s:@]*:([^/\s]+)@|://([^/\s:@]{20,})@|(?<!\S)(?:-u|--user)[ =]+['\"]?[^\s:]+:([^\s'\"]{6,})"
    r"|\bmysql\w* (?:\S+ ){,8}-p(\S+)"
    r"|\b(?:wandb login|Bearer) +([\w.~+/=-]{12,})"
    r"|\b(AKIA[A-Z\d]{16})"
    # A password with a slash, which is no port; that of a connection string; the path of a webhook.
    r"|://[\w.-]+:(?!\d+/)([^\s@]+)@|;(?i:pwd)=([^;\s'\"]+)"
    r"|(?:hooks\.slack\.com/services|/api/webhooks)/([\w/-]{12,})"
)
_SERVICE_TOKEN = re.compile(
    r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-)(?=[\w-]*[A-Z\d])(?P<rest>[\w-]{20,})"
)
# What can start like a service's token: a script such as hf_train.py, or the id of a cell that runs one.
_SCRIPT_OR_CELL = re.compile(r"[\w-]+\.(?:py|sh)\b|[\w.-]+-\d+(?:cpu|gpu|w)-[0-9a-f]{12}\b")
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]{,12}\d{,4}[A-Za-z]?")
# A shorter one is masked only where its name stands beside it: it may be a common word.
SHORTEST_ON_ITS_OWN = 6


@lru_cache(maxsize=2**12)
def looks_secret(name: str, value: str, if_in_doubt: bool = False) -> bool:
    """Tell whether a variable, a flag or a param holds a secret, going by its name.

    `if_in_doubt` is the answer for a name such as WANDB_KEY with a value that does not look random.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name.strip("-")).lower()
    if _HARMLESS_VALUE.fullmatch(value) or _POINTING_NAME.search(words):
        return False
    if _CERTAIN_NAME.search(words) or (_LIKELY_VARIABLE.search(name) and not PLACEHOLDER.search(value)):
        return True
    if name.isupper() and _POSSIBLE_LAST_WORD.search(words) and not value.isdecimal():
        return True
    if not _POSSIBLE_NAME.search(words):
        return False
    is_in_doubt = not (_SMALL_NUMBER.fullmatch(value) or PLACEHOLDER.search(value))
    return bool(_RANDOM_LOOKING.fullmatch(value)) or (is_in_doubt and if_in_doubt)


def secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each secret in the text."""
    for match in _NAMED_VALUE.finditer(text):
        # In a sentence such as `Unexpected token: x`, the word is no name.
        name = "a_token" if text.startswith("token: ", match.start()) else match[1] or match[2]
        if match.lastindex and looks_secret(name, match[match.lastindex]):
            yield match.span(match.lastindex)
    for match in _KNOWN_SHAPE.finditer(text):
        if match.lastindex and not _HARMLESS_VALUE.fullmatch(match[match.lastindex]):
            yield match.span(match.lastindex)
    for match in _SERVICE_TOKEN.finditer(text):
        is_made_of_words = all(map(_WORD_OF_A_NAME.fullmatch, re.split("[_-]", match["rest"])))
        if not (is_made_of_words or _SCRIPT_OR_CELL.match(text, match.start())):
            yield match.span()


def secret_values(named: Mapping[str, str]) -> set[str]:
    """Return the values that are secrets, and the secrets inside the others."""
    found = {value for name, value in named.items() if looks_secret(name, value)}
    return found | {value[start:end] for value in named.values() for start, end in secrets_in(value)}


def mask_of(secret: str) -> str:
    """Return what is shown for a secret. It has a short hash, so that different secrets stay apart."""
    return f"<secret {digest(secret)[:6]}>"


def _spellings(secret: str) -> set[str]:
    """Return the secret as it is, and as a shell, Python and JSON write it between quotes."""
    quoted = (shlex.quote(f" {secret}")[2:], repr(secret)[1:], json.dumps(secret)[1:])
    return {secret, *(text[:-1] for text in quoted)}


class Masker:
    """Masks what looks like a secret, and the given values wherever they stand."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        spellings = {
            text for value in values if len(value) >= SHORTEST_ON_ITS_OWN for text in _spellings(value)
        }
        long_enough = sorted(spellings, key=len, reverse=True)
        self._known = re.compile("|".join(map(re.escape, long_enough)) or "(?!)")
        self.text, self.value = cache(self._text), cache(self._value)

    def _value(self, name: str, text: str) -> str:
        return mask_of(text) if looks_secret(name, text) else self.text(text)

    def _text(self, text: str) -> str:
        pieces, position = [], 0
        spans = [*secrets_in(text), *(match.span() for match in self._known.finditer(text))]
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                pieces += [text[position:start], mask_of(text[start:end])]
            position = max(position, end)
        return "".join([*pieces, text[position:]])
