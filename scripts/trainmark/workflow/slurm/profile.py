"""Reads from a Snakemake profile what an allocation needs of it."""

import ast
from contextlib import suppress
from pathlib import Path

import yaml

from trainmark.messages.errors import UserError
from trainmark.store.text import NotText, decode


def profile_resources(folder: Path | None) -> dict[str, str]:
    """Return the default resources, with the plugin's settings for a QOS and a reservation among them."""
    if folder is None:
        return {}
    try:
        profile = dict(yaml.safe_load(decode((folder / "config.yaml").read_bytes())))
        resources = profile.get("default-resources") or {}
        if isinstance(resources, list):
            resources = dict(item.split("=", 1) for item in resources)
        given = dict(resources) | {
            name: profile[f"slurm-{name}"] for name in ("qos", "reservation") if f"slurm-{name}" in profile
        }
    except (OSError, ValueError, TypeError, AttributeError, NotText, yaml.YAMLError):
        raise UserError(
            f"{folder} is no profile. Name a folder with a valid config.yaml; "
            "`trainmark init --profile slurm` writes one."
        ) from None
    plain = {name: _unquoted(str(value)) for name, value in given.items() if value is not None}
    return {"slurm_partition": plain.get("queue", "")} | plain


def _unquoted(text: str) -> str:
    """Snakemake evaluates a resource as Python, so a text may stand in a second pair of quotes."""
    with suppress(ValueError, SyntaxError):
        if isinstance(inner := ast.literal_eval(text), str):
            return inner
    return text
