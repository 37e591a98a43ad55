"""Keeps the secrets among a cell's `env` out of its stored results."""

import os
import re
from collections.abc import Collection, Mapping

from trainmark.messages.errors import UserError
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.secrets.masking import SHORTEST_ON_ITS_OWN, looks_secret, secret_values, secrets_in

_HIDDEN = re.compile(r"<secret (\w+)[^>]*>")
_CARRIER = "TRAINMARK_SECRET_"


def is_secret(name: str, value: str) -> bool:
    """Tell whether a variable is a secret: by its name, as a token, or as an address with a password."""
    return looks_secret(name, value, if_in_doubt=True) or any(
        value[start:end] == value or value[end:].startswith("@") for start, end in secrets_in(value)
    )


def hide(env: Mapping[str, str], fillable: Collection[str] = ()) -> dict[str, str]:
    """Put a short hash in each secret's place. The value reaches the runner through the environment."""
    return {
        name: carry(name, value, fillable) if is_secret(name, value) else value for name, value in env.items()
    }


def fill(env: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """Fill the placeholders, also inside a hidden value, which stays hidden."""
    filled = {name: placeholders.fill_text(text, values) for name, text in reveal(env).items()}
    return {name: carry(name, text) if is_hidden(env[name]) else text for name, text in filled.items()}


def carry(name: str, value: str, fillable: Collection[str] = ()) -> str:
    """Hand a secret to the processes that this one starts, and return what stands for it in files."""
    os.environ[_CARRIER + _key(name, value)] = value
    return stand_in(name, value, fillable)


def stand_in(name: str, value: str, fillable: Collection[str] = ()) -> str:
    """Return a secret's short hash, with its placeholders, which say what settings reach the program."""
    used = sorted(placeholders.names_in(value) & set(fillable))
    return f"<secret {' '.join([_key(name, value), *(f'{{{each}}}' for each in used)])}>"


def is_hidden(value: str) -> bool:
    return bool(_HIDDEN.fullmatch(value))


def _key(name: str, value: str) -> str:
    return digest([name, value])[:6]


def in_environment() -> set[str]:
    """Return the secrets that this process has inherited or carries, if they are long enough to recognise."""
    carried = {value for name, value in os.environ.items() if name.startswith(_CARRIER)}
    return {value for value in carried | secret_values(os.environ) if len(value) >= SHORTEST_ON_ITS_OWN}


def known() -> set[str]:
    """Return the secrets of the environment that can be masked anywhere, which a plain word cannot."""
    return {value for value in in_environment() if not re.fullmatch(r"[a-z]{,10}", value)}


def reveal(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with each hidden secret's value back in place."""
    real = dict(env)
    for name, value in env.items():
        if hidden := _HIDDEN.fullmatch(value):
            if _CARRIER + hidden[1] not in os.environ:
                raise UserError(
                    f"the secret {name} did not reach the job. Let the scheduler pass on the environment"
                )
            real[name] = os.environ[_CARRIER + hidden[1]]
    return real
