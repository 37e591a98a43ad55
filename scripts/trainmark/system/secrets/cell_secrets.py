"""Finds the secrets that a cell's settings hold as they were typed. Those under `env` are hashed already."""

from collections.abc import Iterator, Mapping

from trainmark.schema.settings import Settings
from trainmark.schema.settings_data import to_stored
from trainmark.system import placeholders
from trainmark.system.secrets.masking import looks_secret, secret_values, secrets_in


def secrets_of(settings: Settings) -> set[str]:
    """Return every secret in the settings, and in the command that they make."""
    found = {settings.params[name] for name in secret_params(settings)}
    for name, text in _texts(to_stored(settings), ""):
        found |= secret_values({name: placeholders.fill_text(text, settings.params)})
    return found


def secret_params(settings: Settings) -> set[str]:
    """Return the params that are a secret by their name, or by their place, as in `--api-key {k}`."""
    # A param is literal text, so a dollar sign in it does not refer to a variable.
    params = {name: value.replace("$", "S") for name, value in settings.params.items() if value}
    found = {name for name, value in params.items() if looks_secret(name, value)}
    if params and settings.shell_command:
        for variable, text in settings.env.items():
            used = placeholders.names_in(text) & params.keys()
            found |= {name for name in used if looks_secret(variable, params[name])}
        for template in (settings.shell_command, *settings.env.values()):
            found.update(_where_a_secret_stands(template, params))
    return found


def _where_a_secret_stands(template: str, params: Mapping[str, str]) -> Iterator[str]:
    """Yield the params that begin inside a secret, once the template is filled."""
    secrets = list(secrets_in(placeholders.fill_text(template, params)))
    for match in placeholders.PLACEHOLDER.finditer(template) if secrets else ():
        position = len(placeholders.fill_text(template[: match.start()], params))
        if match[1] in params and any(start <= position < end for start, end in secrets):
            yield match[1]


def _texts(data: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for key, each in data.items():
            yield from _texts(each, key)
    elif isinstance(data, list):
        for each in data:
            yield from _texts(each, name)
    elif isinstance(data, str):
        yield name, data
