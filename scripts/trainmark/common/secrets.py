"""Keeps variables that look like secrets out of results and reports."""

import os
import re
from collections.abc import Mapping

from trainmark.common.errors import UserError
from trainmark.common.files import digest

_NAME = re.compile(
    r"(^|_)(\w*TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|(API)?KEY|AUTH)(_|$)|^TF_VAR_", re.I
)
_HARMLESS_VALUE = re.compile(r"[-\d.]{0,6}|true|false", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:]*:[^/\s]+@")
_HIDDEN = re.compile(r"<secret (\w+)>")
_CARRIER = "TRAINMARK_SECRET_"


def is_secret(name: str, value: str) -> bool:
    return bool(
        (_NAME.search(name) and not _HARMLESS_VALUE.fullmatch(value)) or _PASSWORD_IN_ADDRESS.search(value)
    )


def hide(env: Mapping[str, str]) -> dict[str, str]:
    """Puts a short hash in each secret's place. The value reaches the runner through the environment."""
    shown = dict(env)
    for name, value in env.items():
        if is_secret(name, value):
            key = digest([name, value])[:6]
            os.environ[_CARRIER + key], shown[name] = value, f"<secret {key}>"
    return shown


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
