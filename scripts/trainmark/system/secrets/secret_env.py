"""Keeps the secrets among a cell's `env` out of its stored results."""

import os
import re
from collections.abc import Collection, Mapping

from trainmark.messages.errors import UserError
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.secrets.masking import SHORTEST_ON_ITS_OWN, looks_secret, secret_values

# What this matches is hashed before it enters a cell's identity, so a change to it would change ids.
_NAME = re.compile(
    r"(^|_)(\w*TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|(API)?KEY|AUTH)(_|$)|^TF_VAR_", re.I
)
_HARMLESS_VALUE = re.compile(r"[-\d.]{0,6}|true|false", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:]*:[^/\s]+@")
_HIDDEN = re.compile(r"<secret (\w+)[^>]*>")
_CARRIER = "TRAINMARK_SECRET_"


def is_secret(name: str, value: str) -> bool:
    return bool(
        (_NAME.search(name) and not _HARMLESS_VALUE.fullmatch(value)) or _PASSWORD_IN_ADDRESS.search(value)
    )


def hide(env: Mapping[str, str], fillable: Collection[str] = ()) -> dict[str, str]:
    """Puts a short hash in each secret's place. The value reaches the runner through the environment."""
    shown = dict(env)
    for name, value in env.items():
        used = sorted(placeholders.names_in(value) & set(fillable))
        if is_secret(name, value) and (not used or secret_values({name: value})):
            shown[name] = carry(name, value, used)
    return shown


def hide_more(env: Mapping[str, str], fillable: Collection[str] = ()) -> dict[str, str]:
    """Those that only a report's wider rules know. For when the cell has its id."""
    return {
        name: carry(name, value, sorted(placeholders.names_in(value) & set(fillable)))
        if looks_secret(name, value)
        else value
        for name, value in env.items()
    }


def fill(env: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """Fills the placeholders, also inside a hidden value, which stays hidden."""
    filled = {name: placeholders.fill_text(text, values) for name, text in reveal(env).items()}
    return {
        name: carry(name, text) if _HIDDEN.fullmatch(env[name]) else text for name, text in filled.items()
    }


def carry(name: str, value: str, used: Collection[str] = ()) -> str:
    """The placeholders that it uses stay in sight, since they say which settings reach the program."""
    key = digest([name, value])[:6]
    os.environ[_CARRIER + key] = value
    return f"<secret {' '.join([key, *(f'{{{each}}}' for each in used)])}>"


def in_environment() -> set[str]:
    """The secrets that this process has inherited or carries, if they are long enough to be recognised."""
    carried = {value for name, value in os.environ.items() if name.startswith(_CARRIER)}
    return {value for value in carried | secret_values(os.environ) if len(value) >= SHORTEST_ON_ITS_OWN}


def known() -> set[str]:
    """Those of them that can be masked anywhere. A plain word would also be masked where it is no secret."""
    return {value for value in in_environment() if not re.fullmatch(r"[a-z]{,10}", value)}


def reveal(env: Mapping[str, str]) -> dict[str, str]:
    real = dict(env)
    for name, value in env.items():
        if hidden := _HIDDEN.fullmatch(value):
            if _CARRIER + hidden[1] not in os.environ:
                raise UserError(
                    f"the secret {name} did not reach the job. Let the scheduler pass on the environment"
                )
            real[name] = os.environ[_CARRIER + hidden[1]]
    return real
